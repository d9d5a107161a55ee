"""Which flames and backgrounds each split may use."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ..datasets.backgrounds import Backgrounds, by_file
from ..datasets.splits import SPLITS, TRAIN, VALIDATION, held_out, source_file
from ..storage.hashes import content_hash
from .sprites import Clips


class Pool(NamedTuple):
    clips: Clips
    files: list[list[str]]  # the ids of each background file's pictures

    @property
    def backgrounds(self) -> list[str]:
        return [key for keys in self.files for key in keys]


@dataclass(frozen=True)
class Pools:
    clips: Clips
    backgrounds: Backgrounds
    withheld: frozenset[str] = frozenset()  # ids of held-out clips and files that are not used

    @cached_property
    def splits(self) -> dict[str, Pool]:
        """With too few flames or backgrounds there is only `train`, unless they bring splits."""
        if self.backgrounds.splits:
            return self._own_splits()
        flames, files = held_out(self._flames), self.backgrounds.held
        held = flames | files if flames and files else set()
        used = {TRAIN: lambda key: key not in held, VALIDATION: (held - self.withheld).__contains__}
        pools = {
            split: Pool(
                self.clips.only(clip for clip in self.clips if takes(clip.id)),
                by_file(key for key in self.backgrounds.ids if takes(source_file(key))),
            )
            for split, takes in used.items()
        }
        return {split: pool for split, pool in pools.items() if all(pool)}

    def _own_splits(self) -> dict[str, Pool]:
        """A labelled dataset's. If there are too few flames to hold any out, all share them."""
        held, own, pools = held_out(self._flames), self.backgrounds.splits, {}
        for split in SPLITS:
            barred = self.withheld if split == VALIDATION else frozenset()
            clips = {c.id for c in self.clips if not held or (c.id in held) == (split != TRAIN)}
            files = {file for file in own if own[file] == split} - barred
            pools[split] = Pool(
                self.clips.only(clip for clip in self.clips if clip.id in clips - barred),
                by_file(key for key in self.backgrounds.ids if source_file(key) in files),
            )
        return {split: pool for split, pool in pools.items() if all(pool)}

    def withholding(self, trained: set[str]) -> "Pools":
        """The same, but never validating on the flames and scenes of these clips and files."""
        if not (pool := self.splits.get(VALIDATION)):
            return self
        flames = {flame for key, flame in self._flames.items() if key in trained}
        kin = {key for key, flame in self._flames.items() if flame in flames}
        kin |= self.backgrounds.sharing_a_scene(trained)
        leaked = kin & {*(clip.id for clip in pool.clips), *map(source_file, pool.backgrounds)}
        return replace(self, withheld=self.withheld | leaked) if leaked else self

    def digest(self) -> str | None:
        """None while the inputs' contents alone decide the splits; their names can too."""
        if own := self.backgrounds.splits:
            return content_hash(repr((sorted(own.items()), sorted(self.withheld))).encode())
        if not (self.withheld or (self.backgrounds.held_by_scene and held_out(self._flames))):
            return None
        return content_hash(repr((sorted(self.backgrounds.held), sorted(self.withheld))).encode())

    @cached_property
    def _flames(self) -> dict[str, str]:
        """By clip. Clips of one simulation, from any engine or angle, are one flame."""
        return {c.id: f"{c.spec.shape} {c.spec.seed}" if c.spec else c.id for c in self.clips}
