"""Fire as an augmentation, on the caller's own arrays."""

import operator
import os
import secrets
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from synth_backend.compose.applicable import require_applicable
from synth_backend.compose.config import PasteConfig
from synth_backend.compose.dice import Key
from synth_backend.compose.given import given_image, given_objects
from synth_backend.compose.matching import quick_look
from synth_backend.compose.options import PasteOptions
from synth_backend.compose.recipe import Recipe
from synth_backend.compose.sampler import sample_recipe
from synth_backend.compose.scene import Scene
from synth_backend.compose.site import Site
from synth_backend.compose.sprites import Clips
from synth_backend.compose.stream import first_visible
from synth_backend.datasets.annotation import FIRE
from synth_backend.datasets.sample import Sample
from synth_backend.defaults import BLEND, SEED
from synth_backend.errors import InputError, named, require_range
from synth_backend.flames.library import read_library
from synth_backend.limits import MAX_FRAMES

from .keywords import Config, configured, require_whole
from .loaders import cache_budget, loader_worker, own_share

_counting = threading.Lock()


class AddFire:
    """Puts fire from the library `flames` on a picture, with the chance `p`.

    By default only the fire and its light change the picture. With `keep_scene=False` it also gets
    all that `paste` adds: smoke, night, decoys and a camera. `fire_class` is what `classes` calls a
    fire. It uses up to `frames` frames of each clip, which it decodes when it is made. The other
    keywords are those of `paste` and of `FireDataset`.
    """

    def __init__(
        self,
        flames: Path | str,
        p: float = 0.5,
        seed: int = SEED,
        *,
        keep_scene: bool = True,
        blend: str = BLEND,
        at: tuple[float, float] | None = None,
        height: float | None = None,
        region: Path | str | None = None,
        occluder: Path | str | None = None,
        config: Config = None,
        fire_class: Any = FIRE,
        frames: int = 6,
        cache_gb: float = 1.25,
    ) -> None:
        require_whole(seed=seed, frames=frames)
        require_range(named("p"), p, 0, 1)
        require_range(named("frames"), frames, 1, MAX_FRAMES)
        config, site = configured(PasteConfig(), config), Site(at, height, region, occluder)
        for _, name in config.chosen():
            if name in ("negatives", "zoom", "mirror"):
                raise InputError(
                    f"AddFire has no use for {name} in {named('config')}: it never moves the "
                    f"picture, and {named('p')} is the chance of fire."
                )
        config = configured(config, None, 1 - p)
        self._options = PasteOptions(config, blend, None, site, keep_scene, seed)
        require_applicable(self._options)
        site.record()  # which reads its masks now, and not in every worker
        self._budget, self._fire_class = cache_budget(cache_gb), fire_class
        library = read_library(Path(flames).absolute())
        self._clips = Clips.of((clip.thinned(frames) for clip in library), self._budget)
        self._clips.preload()
        self._process, self._next = os.getpid(), 0

    def __call__(
        self,
        image: np.ndarray,
        index: int | None = None,
        *,
        boxes: Any = None,
        masks: Any = None,
        classes: Sequence[Any] | None = None,
    ) -> Sample:
        """A new sample from an (H, W, 3) uint8 RGB `image`, which is left as it is.

        The same `index` gives the same fire, and with none each call gives a new one. The picture's
        own labels are (N, 4) `boxes` as x, y, width and height in pixels, (N, H, W) `masks`, or
        both, with N `classes`. The sample keeps those that the fire does not hide.
        """
        options, image = self._options, given_image(image)
        key = Key(options.seed, self._unused() if index is None else operator.index(index))
        require_range(named("index"), key.number, 0, 2**64)
        scene = replace(
            options.site.scene(image, options.keep_scene),
            objects=given_objects(image, boxes, masks, classes),
            measure=quick_look,
        )
        self._clips.cache.limit(own_share(self._budget))

        def attempt(number: int) -> tuple[Recipe, Scene]:
            tried = key._replace(attempt=number)
            recipe = sample_recipe(scene, self._clips, options.config, tried, blend=options.blend)
            return recipe, scene

        return first_visible(attempt)[1]._replace(fire_class=self._fire_class)

    def _unused(self) -> int:
        """A copy in another process counts from elsewhere, or all would give the same fires."""
        with _counting:
            if self._process != os.getpid():
                # torch seeds each worker anew in every epoch, from the program's own seed.
                worker = loader_worker()
                start = np.random.SeedSequence(worker.seed if worker else secrets.randbits(64))
                self._process = os.getpid()
                self._next = int(start.generate_state(1, np.uint64)[0]) >> 1
            self._next += 1
            return self._next - 1
