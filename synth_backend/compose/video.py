"""`flamesynth paste --video`: a labelled video of one fire, in a still or in footage."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import repeat
from pathlib import Path

import numpy as np

from ..datasets.backgrounds import Backgrounds
from ..datasets.images import read_image
from ..datasets.output import claimed
from ..datasets.splits import TRAIN
from ..datasets.videos import Video, video_writer
from ..datasets.writing import DATASET, MANIFEST, DatasetWriter
from ..errors import InputError, require_range
from ..flames.library import read_library
from ..limits import MAX_SECONDS
from ..progress import Progress, console_progress
from .burning import burning
from .compositor import Compositor
from .config import PasteConfig
from .dice import Dice
from .recipe import Recipe
from .site import Site

_STILL_SECONDS, _STILL_RATE = 10.0, 25.0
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
    growth: float = 3.0,
    size: tuple[int, int] | None = None,
    blend: str = "physical",
    config: PasteConfig | None = None,
    site: Site | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write video.mp4 and a dataset of its frames to `out`, and return it. The same call resumes.

    `backgrounds` is one image or one video, which repeats if it is shorter than `seconds`. With no
    `ignite_at` the fire is developed from the first frame.
    """
    flames, backgrounds, out = Path(flames), Path(backgrounds), Path(out)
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
    config = (config or PasteConfig()).updated(_ONE_FIRE)
    compositor = Compositor(clips, scene, config, blend, size, site or Site(), True, seed)
    # Footage may fade in or out, so its look is that of a frame of middling brightness.
    spaced = scene.ids[:: math.ceil(len(scene.ids) / _PROBES)]
    typical = sorted(spaced, key=lambda key: scene.read(key).mean())[len(spaced) // 2]
    recipe, _ = compositor.sample(0, TRAIN, typical)
    flame = recipe.fires[0].flames[0]
    clip = next(clip for clip in clips if clip.id == flame.clip)

    growth = 0 if ignite_at is None else growth
    timing = {"frame_rate": rate, "ignite_at": ignite_at, "growth": growth}
    job = {"count": count, "video": timing, **compositor.record()}
    notes = {"real_fire": clip.real_fire, "recipe": asdict(recipe)}
    writer = DatasetWriter(out, count, ".png")
    with claimed(out, DATASET, job, overwrite=overwrite, inputs=(flames, backgrounds), notes=notes):
        if (out / MANIFEST).exists():
            return out
        shown = compositor.framed(scene.read(typical), recipe.framing)
        look, ignition = compositor.look(shown), math.ceil((ignite_at or 0) * rate - 1e-6)
        tall = flame.height * len(shown)
        moments = burning(clip, rate, growth, tall, Dice(seed))
        pictures = (
            _at_constant_rate(scene.video) if scene.video else repeat(scene.read(scene.ids[0]))
        )
        pending, rows = {index: chunk for chunk in writer.pending() for index in chunk}, []
        with video_writer(out / "video.mp4", rate) as add_frame:
            for index, picture in zip(
                progress(range(count), count, "frame"), pictures, strict=False
            ):
                moment = next(moments) if index >= ignition else None
                if index not in pending:
                    add_frame(read_image(writer.image_path(index)))
                    continue
                now = _at_age(recipe, (index - ignition) / rate, growth, index)
                framed = compositor.framed(picture, recipe.framing)
                sample = compositor.render(now, framed, moment or compositor.sprites, look)
                add_frame(sample.image)
                row = writer.write(index, sample, TRAIN, recipe.sources)
                rows.append({**row, "time": round(index / rate, 4)})
                if index == pending[index][-1]:
                    writer.commit(pending[index], rows)
                    rows = []
        writer.finish()
    return out


def _at_age(recipe: Recipe, age: float, growth: float, frame: int) -> Recipe:
    """The recipe `age` seconds after ignition. Embers start once the fire has grown."""
    fires = (replace(f, age=age, embers=f.embers * (age >= growth)) for f in recipe.fires)
    return replace(recipe, fires=tuple(fires) if age >= 0 else (), seed=recipe.seed + frame)


def _at_constant_rate(video: Video) -> Iterator[np.ndarray]:
    """The frame that is on show at each tick of the mean frame rate, over and over."""
    ends = [*video.times[1:], video.duration]
    while True:
        tick = 0
        for frame, end in zip(video.frames(), ends, strict=False):
            while (tick + 0.5) / video.frame_rate < end:
                tick += 1
                yield frame
        if not tick:
            raise InputError(f"{video.path} has no frames that can be decoded.")
