"""An endless, repeatable stream of samples from files: which scene each index gets, and retries."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.annotation import Size
from ..datasets.backgrounds import Backgrounds
from ..datasets.sample import Sample
from ..datasets.splits import TRAIN, VALIDATION, VALIDATION_SHARE
from ..errors import InputError, named
from ..flames.clip import Clip
from ..provenance import RealFire, inherited
from ..resizing import size_of
from ..storage.decoding import UndecodableError
from .conditions import sample_framing
from .dice import Key, Part
from .objects import framed_objects
from .options import PasteOptions
from .placing import PlacementMap
from .pools import Pools
from .recipe import Framing, Recipe
from .render import render
from .sampler import sample_recipe
from .scene import Scene
from .site import Site
from .sprites import Clips

_ATTEMPTS = 60
# Bytes of cached frames. Large pictures need the memory, and mostly use uncached full-size frames.
_CACHE, _LARGE_PICTURES_CACHE, _LARGE = 1050 << 20, 300 << 20, 1024


def first_visible(attempt: Callable[[int], tuple[Recipe, Scene]]) -> tuple[Recipe, Sample]:
    """Render numbered attempts until one has no fire, or has one that can be seen."""
    places = f"{named('at')}, {named('height')}, {named('region')} and {named('occluder')}"
    problem = f"no flame is visible; check {places}."
    for number in range(_ATTEMPTS):
        try:
            recipe, scene = attempt(number)
        except UndecodableError as error:
            problem = f"too few backgrounds can be used: {error}"
            continue
        sample = render(recipe, scene)
        if not recipe.burning or sample.instances.any():
            return recipe, sample
    raise InputError(problem)


@dataclass(frozen=True)
class Stream:
    pools: Pools
    options: PasteOptions

    @classmethod
    def of(
        cls, clips: Iterable[Clip], backgrounds: Backgrounds, options: PasteOptions | None = None
    ) -> "Stream":
        options = options or PasteOptions()
        small = options.size and max(options.size) <= _LARGE
        cached = Clips.of(clips, _CACHE if small else _LARGE_PICTURES_CACHE)
        return cls(Pools(cached, backgrounds), options)

    @property
    def clips(self) -> Clips:
        return self.pools.clips

    @property
    def backgrounds(self) -> Backgrounds:
        return self.pools.backgrounds

    @property
    def real_fire(self) -> RealFire:
        return inherited(each.real_fire for each in (*self.clips, self.options.placer) if each)

    def working_in(self, out: Path) -> AbstractContextManager[None]:
        """To be held while workers make samples for the folder `out`."""
        return self.options.placer.sharing(out) if self.options.placer else nullcontext()

    def record(self) -> dict[str, Any]:
        """Everything that decides the samples, with inputs as content hashes."""
        return {
            **self.options.record(),
            "flames": [clip.id for clip in self.clips],
            "backgrounds": self.backgrounds.ids,
            **({"splits": digest} if (digest := self.pools.digest()) else {}),
        }

    def sample(
        self, index: int, split: str | None = None, background: str | None = None
    ) -> tuple[Recipe, Sample]:
        """Sample number `index`. The split and background are drawn unless they are given."""
        key = Key(self.options.seed, index)
        if self.backgrounds.classes and not background:
            split, background = self._in_turn(index, split)
        elif not split:
            held = VALIDATION in self.pools.splits and key.rolls()[1] < VALIDATION_SHARE
            split = VALIDATION if held else TRAIN
        return first_visible(lambda n: self.attempt(key._replace(attempt=n), split, background))

    def attempt(self, key: Key, split: str, background: str | None = None) -> tuple[Recipe, Scene]:
        options, pool, dice = self.options, self.pools.splits[split], key.dice(Part.BACKGROUND)
        background = background or dice.pick(dice.pick(pool.files))
        fixed = options.keep_scene or options.site != Site(height=options.site.height)
        framing = Framing() if fixed else sample_framing(dice, options.config)
        scene = self.scene(background, framing)
        recipe = sample_recipe(scene, pool.clips, options.config, key, blend=options.blend)
        where: dict[str, Any] = {"split": split, "background": background, "framing": framing}
        return replace(recipe, **where, seed=dice.seed()), scene

    def scene(self, background: str, framing: Framing, reduced: bool = True) -> Scene:
        """The part of a background that `framing` shows, with all that is known of it.

        A large JPEG may be decoded at a `reduced` size, which is faster.
        """
        options = self.options
        needed = round(max(options.size) / framing.zoom) if options.size and reduced else None
        whole = self.backgrounds.read(background, needed)
        size = options.size or size_of(whole)
        objects = self.backgrounds.objects(background, size_of(whole))
        placement = partial(self._placement, background, framing, size)
        return replace(
            options.site.scene(framing.shown(whole, size), options.keep_scene, bool(options.size)),
            placement=placement if options.placer else None,
            objects=tuple(framed_objects(objects, size_of(whole), framing, size)),
        )

    def _placement(
        self, background: str, framing: Framing, size: Size, clip: Clip, frame: int
    ) -> PlacementMap:
        assert self.options.placer
        read = partial(self.backgrounds.read, background)
        return self.options.placer.placement_map(background, read, clip, frame).shown(framing, size)

    def _in_turn(self, index: int, split: str | None) -> tuple[str, str]:
        """Labelled backgrounds are each used once, in a shuffled order, before any is repeated."""
        choices = self._choices[split]
        cycle, place = divmod(index, len(choices))
        return choices[_shuffled(self.options.seed, cycle, len(choices))[place]]

    @cached_property
    def _choices(self) -> dict[str | None, list[tuple[str, str]]]:
        """The backgrounds that can be decoded, with their splits: for each split, and for any."""
        each: dict[str | None, list[tuple[str, str]]] = {
            split: [(split, key) for key in pool.backgrounds if key in self.backgrounds.groups]
            for split, pool in self.pools.splits.items()
        }
        return {**each, None: [choice for choices in each.values() for choice in choices]}


@lru_cache(8)
def _shuffled(seed: int, cycle: int, count: int) -> np.ndarray:
    return Key(seed, cycle).dice(Part.ORDER).rng.permutation(count)
