"""`flamesynth paste --video`: a labelled video of one fire, in a still or in footage."""

import math
from dataclasses import asdict, replace
from pathlib import Path

from ..datasets.backgrounds import Backgrounds
from ..datasets.splits import TRAIN
from ..datasets.writing import DATASET, write_video_dataset
from ..errors import InputError, require_range
from ..flames.library import read_library
from ..limits import MAX_SECONDS
from ..progress import Progress, console_progress
from ..storage.origins import origins
from ..storage.output import claimed
from .applicable import require_applicable
from .compositor import Compositor
from .config import PasteConfig
from .filming import Timing, filmed
from .placing import Placer
from .site import Site

_STILL_SECONDS, _STILL_RATE = 10.0, 25.0
_GROWTH = 3.0  # seconds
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
    blend: str = "physical",
    config: PasteConfig | None = None,
    site: Site | None = None,
    placer: Placer | None = None,
    seed: int = 0,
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
    require_applicable(config, blend, site, placer, video=True)
    if growth and ignite_at is None:
        raise InputError("--growth needs --ignite-at; without it the fire is already burning.")
    growth = (0 if ignite_at is None else _GROWTH) if growth is None else growth
    scene, clips = Backgrounds.scan(backgrounds), read_library(flames)
    if not scene.video and len(scene.ids) > 1:
        raise InputError(f"--video needs one image or one video, and {backgrounds} holds several.")
    rate = scene.video.frame_rate if scene.video else _STILL_RATE
    if seconds is None:
        seconds = scene.video.duration if scene.video else _STILL_SECONDS
    require_range("--seconds", seconds, 1 / rate, MAX_SECONDS)
    require_range("--growth", growth, 0, 3600)
    count = round(seconds * rate)
    require_range("--ignite-at", ignite_at or 0, 0, round((count - 1) / rate, 3), "s")
    clips = tuple(clip for clip in clips if clip.wild) or clips
    config = config.updated(_ONE_FIRE)
    compositor = Compositor(clips, scene, config, blend, size, site, True, seed, placer)
    # Footage may fade in or out, so its look is that of a frame of middling brightness.
    spaced = scene.ids[:: math.ceil(len(scene.ids) / _PROBES)]
    typical = sorted(spaced, key=lambda key: scene.read(key).mean())[len(spaced) // 2]
    recipe, _ = compositor.sample(0, TRAIN, typical)
    used = recipe.fires[0].flames[0].clip
    timing = Timing(rate, ignite_at, growth)
    job = {"count": count, "video": asdict(timing), **compositor.record()}
    notes = {
        "real_fire": replace(compositor, clips=tuple(c for c in clips if c.id == used)).real_fire,
        "recipe": asdict(recipe),
        "inputs": origins(
            out, flames=flames, backgrounds=backgrounds, occluder=compositor.site.occluder
        ),
    }
    with claimed(
        out, DATASET, job, overwrite=overwrite, inputs=(flames, backgrounds), notes=notes
    ) as folder:
        samples = (shot.sample for shot in filmed(compositor, recipe, timing))
        write_video_dataset(folder, count, rate, recipe.sources, samples, progress)
    return out
