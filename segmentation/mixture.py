"""All the data of one run: its feeds, their weights, and what went into them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from synth_backend.compose.compositor import Compositor
from synth_backend.datasets.example import Example
from synth_backend.datasets.files import content_hash
from synth_backend.datasets.splits import TRAIN, VALIDATION
from synth_backend.datasets.splitting import split_up
from synth_backend.errors import InputError
from synth_backend.provenance import RealFire

from .feeds import Crop, Feed, FileFeed, StreamFeed


@dataclass
class Mixture:
    side: int  # of a crop
    view: int
    seed: int
    instances: bool = False  # whether crops tell fires apart
    feeds: list[tuple[Feed, float]] = field(default_factory=list)
    ancestry: list[RealFire] = field(default_factory=list)
    record: list[Any] = field(default_factory=list)  # tells this data from any other
    seen: set[str] = field(default_factory=set)  # content ids of all that a gradient may see

    def add_files(self, examples: Sequence[Example], weight: float, real_fire: RealFire) -> None:
        """Examples keep their own split, and a test split is left out."""
        examples = split_up(examples)
        splits = {name: [e for e in examples if e.split == name] for name in (TRAIN, VALIDATION)}
        if not splits[TRAIN]:
            splits = {TRAIN: splits[VALIDATION], VALIDATION: []}
        if not splits[TRAIN]:
            raise InputError(f"{examples[0].image.parent} is a test split; give one to train on.")
        ids = [example.sources[0] for example in examples]
        labels = [example.label.digest() for example in examples if example.label]
        self.seen.update(source for example in splits[TRAIN] for source in example.sources)
        feed = FileFeed(splits, self.side, self.view, self.seed, self.instances)
        self._add(feed, weight, real_fire, content_hash(repr((ids, labels)).encode()))

    def add_stream(self, compositor: Compositor, weight: float) -> None:
        clips, pictures = compositor.pools[TRAIN]
        self.seen.update(pictures, (clip.id for clip in clips))
        self._add(StreamFeed(compositor), weight, compositor.real_fire, compositor.record())

    def has(self, split: str) -> bool:
        return any(feed.has(split) for feed, _ in self.feeds)

    def crop(self, index: int, split: str = TRAIN) -> Crop:
        """Crop number `index`, from a feed drawn in proportion to the weights."""
        shares = np.array([weight * feed.has(split) for feed, weight in self.feeds], float)
        rng = np.random.default_rng([index, self.seed, len(shares)])
        return self.feeds[rng.choice(len(shares), p=shares / shares.sum())][0].crop(index, split)

    def quiet_pictures(self) -> Iterator[np.ndarray]:
        return chain.from_iterable(feed.quiet_pictures() for feed, _ in self.feeds)

    def _add(self, feed: Feed, weight: float, real_fire: RealFire, record: Any) -> None:
        self.feeds.append((feed, weight))
        self.ancestry.append(real_fire)
        self.record.append({"weight": weight, "source": record})
        # What one feed trains on, no other may validate on.
        for files in (each for each, _ in self.feeds if isinstance(each, FileFeed)):
            held = files.splits[VALIDATION]
            held[:] = [example for example in held if self.seen.isdisjoint(example.sources)]
