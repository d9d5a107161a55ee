"""Giving labelled pictures their splits."""

from collections.abc import Sequence
from dataclasses import replace

from ..parallel import threaded_map
from .example import Example
from .files import file_hash
from .images import read_image
from .splits import TRAIN, VALIDATION, fingerprint, held_out, near_duplicate_groups


def split_up(examples: Sequence[Example]) -> list[Example]:
    """The examples, each with a split and with its own content id as its first source.

    Those that have no split yet are split so that near-duplicates stay together.
    """
    ids = list(threaded_map(file_hash, (example.image for example in examples)))
    loose = {key: e.image for key, e in zip(ids, examples, strict=True) if not e.split}
    prints = threaded_map(lambda path: fingerprint(read_image(path, 64)), loose.values())
    kept = held_out(near_duplicate_groups(dict(zip(loose, prints, strict=True))))
    return [
        replace(
            e, split=e.split or (VALIDATION if key in kept else TRAIN), sources=(key, *e.sources)
        )
        for key, e in zip(ids, examples, strict=True)
    ]
