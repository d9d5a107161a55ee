"""All the data of one run: its feeds, their weights, and what went into them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from synth_backend.compose.compositor import Compositor
from synth_backend.datasets.files import content_hash, file_hash
from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Example
from synth_backend.datasets.splits import (
    TRAIN,
    VALIDATION,
    fingerprint,
    held_out,
    near_duplicate_groups,
)
from synth_backend.parallel import cores
from synth_backend.provenance import RealFire

from .feeds import Feed, FileFeed, StreamFeed


@dataclass
class Mixture:
    crop: int
    view: int
    seed: int
    feeds: list[tuple[Feed, float]] = field(default_factory=list)
    ancestry: list[RealFire] = field(default_factory=list)
    record: list[Any] = field(default_factory=list)  # tells this data from any other
    seen: set[str] = field(default_factory=set)  # content ids of all that a gradient may see

    def add_files(self, examples: Sequence[Example], weight: float, real_fire: RealFire) -> None:
        """Examples keep their manifest's split; the others are split by near-duplicates."""
        with ThreadPoolExecutor(cores()) as pool:
            ids = list(pool.map(lambda example: file_hash(example.image), examples))
            loose = {key: e.image for key, e in zip(ids, examples, strict=True) if not e.split}
            prints = pool.map(lambda path: fingerprint(read_image(path, 64)), loose.values())
            kept = held_out(near_duplicate_groups(dict(zip(loose, prints, strict=True))))
        splits: dict[str, list[Example]] = {TRAIN: [], VALIDATION: []}
        for key, example in zip(ids, examples, strict=True):
            split = VALIDATION if example.split == VALIDATION or key in kept else TRAIN
            splits[split].append(replace(example, sources=(key, *example.sources)))
        if not splits[TRAIN]:
            splits = {TRAIN: splits[VALIDATION], VALIDATION: []}
        labels = [file_hash(example.mask) for example in examples if example.mask]
        self.seen.update(source for example in splits[TRAIN] for source in example.sources)
        feed = FileFeed(splits, self.crop, self.view, self.seed)
        self._add(feed, weight, real_fire, content_hash(repr((ids, labels)).encode()))

    def add_stream(self, compositor: Compositor, weight: float) -> None:
        clips, pictures = compositor.pools[TRAIN]
        self.seen.update(pictures, (clip.id for clip in clips))
        self._add(StreamFeed(compositor), weight, compositor.real_fire, compositor.record())

    def _add(self, feed: Feed, weight: float, real_fire: RealFire, record: Any) -> None:
        self.feeds.append((feed, weight))
        self.ancestry.append(real_fire)
        self.record.append({"weight": weight, "source": record})
        # What one feed trains on, no other may validate on.
        for files in (each for each, _ in self.feeds if isinstance(each, FileFeed)):
            held = files.splits[VALIDATION]
            held[:] = [example for example in held if self.seen.isdisjoint(example.sources)]
