"""Giving labelled pictures their splits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ..parallel import threaded_map
from ..storage.hashes import file_hash
from .example import Example
from .scenes import Survey, survey
from .splits import SPLITS, TRAIN, VALIDATION, held_out, joined, near_duplicate_groups


def split_up(examples: Sequence[Example]) -> list[Example]:
    """See `Splitter.examples`."""
    return Splitter(examples).examples


class Splitter:
    """A dataset's pictures by scene. They are decoded only if that is needed, and then once."""

    def __init__(self, examples: Sequence[Example]) -> None:
        ids = threaded_map(file_hash, (example.image for example in examples))
        self._given = list(zip(ids, examples, strict=True))

    @cached_property
    def examples(self) -> list[Example]:
        """The examples, each with a split and with its own content id as its first source.

        One that has no split yet takes its scene's, and other scenes are held out whole.
        """
        splits = {} if all(example.split for _, example in self._given) else self._scene_splits()
        return [
            replace(e, split=e.split or splits[key], sources=(*dict.fromkeys((key, *e.sources)),))
            for key, e in self._given
        ]

    @cached_property
    def survey(self) -> Survey:
        found = survey([(key, example.image) for key, example in self._given])
        for problem in found.problems.values():
            raise problem
        return found

    def straddling(self) -> set[str]:
        """The ids of pictures that the dataset itself validates on, in scenes that it trains on."""
        if not {TRAIN, VALIDATION} <= {example.split for _, example in self._given}:
            return set()
        trained = {self._scenes[key] for key, e in self._given if e.split == TRAIN}
        return {k for k, e in self._given if e.split == VALIDATION and self._scenes[k] in trained}

    @cached_property
    def _scenes(self) -> dict[str, str]:
        return joined(near_duplicate_groups(self.survey.fingerprints), self.survey.links)

    def _scene_splits(self) -> dict[str, str]:
        """By id. A scene that the dataset puts in several splits counts as in the first."""
        scenes = self._scenes
        settled = {scenes[k]: s for s in SPLITS[::-1] for k, e in self._given if e.split == s}
        kept = held_out({key: scene for key, scene in scenes.items() if scene not in settled})
        return {
            key: settled.get(scene, VALIDATION if key in kept else TRAIN)
            for key, scene in scenes.items()
        }
