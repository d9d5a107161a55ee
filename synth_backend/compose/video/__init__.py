"""A labelled video of one fire, in a still or in footage."""

import json
import math
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from ...datasets.backgrounds import Backgrounds
from ...datasets.formats.own import write_video_dataset
from ...datasets.record import DATASET, Timing
from ...datasets.splits import TRAIN
from ...defaults import BLEND, GROWTH_SECONDS, SEED, STILL_SECONDS
from ...errors import InputError, named, require_range
from ...flames.library import read_library
from ...limits import MAX_SECONDS
from ...progress import Progress, console_progress
from ...storage.origins import origins
from ...storage.output import claimed
from ..applicable import require_applicable
from ..config import PasteConfig
from ..options import PasteOptions
from ..placing import Placer
from ..render import render
from ..site import Site
from ..stream import Stream
from .timeline import frames

_STILL_RATE = 25.0
_PROBES = 5  # frames
_OFF = ("negatives", "another_fire", "another_flame", "distant", "close_up")
_ONE_FIRE = {"fire": dict.fromkeys(_OFF, 0)}


def paste_video(
    flames: Path | str,
    backgrounds: Path | str,
    out: Path | str,
    *,
    seconds: float | None = None,
    ignite_at: float | None = None,
    growth: float | None = None,
    size: tuple[int, int] | None = None,
    blend: str = BLEND,
    config: PasteConfig | None = None,
    site: Site | None = None,
    placer: Placer | None = None,
    seed: int = SEED,
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write video.mp4 and a dataset of its frames to `out`, and return it. The same call resumes.

    `backgrounds` is one image or one video, which repeats if it is shorter than `seconds`. With no
    `ignite_at` the fire is developed from the first frame; otherwise it takes `growth` seconds, by
    default 3, to reach its full size.
    """
    flames, backgrounds, out = Path(flames), Path(backgrounds), Path(out)
    config, site = config or PasteConfig(), site or Site()
    options = PasteOptions(config, blend, size, site, False, seed, placer)
    require_applicable(options, video=True)
    if growth and ignite_at is None:
        raise InputError(
            f"{named('growth')} needs {named('ignite_at')}; without it the fire is already burning."
        )
    growth = (0 if ignite_at is None else GROWTH_SECONDS) if growth is None else growth
    footage, clips = Backgrounds.scan(backgrounds), read_library(flames)
    if not footage.video and len(footage.ids) > 1:
        raise InputError(f"a video needs one image or one video, and {backgrounds} holds several.")
    rate = footage.video.frame_rate if footage.video else _STILL_RATE
    if seconds is None:
        seconds = footage.video.duration if footage.video else STILL_SECONDS
    require_range(named("seconds"), seconds, 1 / rate, MAX_SECONDS)
    require_range(named("growth"), growth, 0, 3600)
    count = round(seconds * rate)
    require_range(named("ignite_at"), ignite_at or 0, 0, round((count - 1) / rate, 3), "s")
    clips = tuple(clip for clip in clips if clip.wild) or clips
    options = replace(options, config=config.updated(_ONE_FIRE), keep_scene=True)
    stream = Stream.of(clips, footage, options)
    # Footage may fade in or out, so its look is that of a frame of middling brightness.
    spaced = footage.ids[:: math.ceil(len(footage.ids) / _PROBES)]
    typical = sorted(spaced, key=lambda key: footage.read(key).mean())[len(spaced) // 2]
    recipe, _ = stream.sample(0, TRAIN, typical)
    used = [clip for clip in clips if clip.id == recipe.fires[0].flames[0].clip]
    timing = Timing(rate, ignite_at, growth)
    job = {"count": count, "video": asdict(timing), **stream.record()}
    notes = {
        "real_fire": Stream.of(used, footage, options).real_fire,
        "recipe": json.loads(json.dumps(recipe.stored(), default=vars)),
        "inputs": origins(out, flames=flames, backgrounds=backgrounds, occluder=site.occluder),
    }
    with claimed(
        out, DATASET, job, overwrite=overwrite, inputs=(flames, backgrounds), notes=notes
    ) as folder:
        samples = (partial(render, *frame) for frame in frames(stream, recipe, timing))
        write_video_dataset(folder, count, rate, recipe.sources, samples, progress)
    return out
