"""All the data of one run: its feeds, their weights, and what went into them."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from synth_backend.compose.stream import Stream
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.example import Example
from synth_backend.datasets.labelled import Dataset
from synth_backend.datasets.splits import TRAIN, VALIDATION, Fingerprint, resembling, source_file
from synth_backend.datasets.splitting import Splitter
from synth_backend.errors import InputError
from synth_backend.provenance import RealFire

from .feeds import BackgroundFeed, Crop, Cropper, Feed, FileFeed, StreamFeed

log = logging.getLogger(__name__)

Fingerprints = Mapping[str, Fingerprint]  # by source


@dataclass
class Mixture:
    """No feed validates on what any feed, or the run that this one starts from, trains on."""

    side: int  # of a crop
    view: int
    seed: int
    instances: bool = False  # whether crops tell fires apart
    feeds: list[tuple[Feed, float]] = field(default_factory=list)
    ancestry: list[RealFire] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)  # content ids of all that a gradient may see
    # For each feed, until all are added. They take decoding, which a lone feed can do without.
    _fingerprints: list[Callable[[], Fingerprints]] = field(default_factory=list)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_fingerprints": []}  # loader processes only crop

    @property
    def record(self) -> list[Any]:
        """What tells this data from any other."""
        return [{"weight": weight, "source": feed.record()} for feed, weight in self.feeds]

    @property
    def validated(self) -> set[str]:
        """The content ids of the validation split, on which a run's threshold is set."""
        return {source for feed, _ in self.feeds for source in feed.sources(VALIDATION)}

    def add_files(
        self,
        examples: Sequence[Example],
        weight: float,
        real_fire: RealFire,
        dataset: Dataset | None = None,
    ) -> None:
        """Examples keep their own split, and a test split is left out."""
        splitter = Splitter(examples)
        splits = {s: [e for e in splitter.examples if e.split == s] for s in (TRAIN, VALIDATION)}
        if not splits[TRAIN]:
            splits = {TRAIN: splits[VALIDATION], VALIDATION: []}
        if not splits[TRAIN]:
            raise InputError(f"{examples[0].image.parent} is a test split; give one to train on.")
        feed = FileFeed(splits, Cropper(self.side, self.view), self.seed, self.instances)
        # Composites are split by their sources, which is exact.
        if not (dataset and dataset.synthetic) and (straddling := splitter.straddling()):
            log.warning(
                "%d of the dataset's validation pictures show scenes that it also trains on, and "
                "are left out.",
                len(straddling),
            )
            feed.withhold(straddling)
        self._add(feed, weight, real_fire, cache(lambda: _fingerprints(splitter, dataset)))

    def add_stream(self, stream: Stream, weight: float) -> None:
        found = stream.backgrounds.fingerprints
        self._add(StreamFeed(stream), weight, stream.real_fire, lambda: found)

    def add_backgrounds(self, backgrounds: Backgrounds, weight: float) -> None:
        feed = BackgroundFeed(backgrounds, Cropper(self.side, self.view), self.seed)
        self._add(feed, weight, "none", lambda: backgrounds.fingerprints)

    def has(self, split: str) -> bool:
        return any(feed.has(split) for feed, _ in self.feeds)

    def crop(self, index: int, split: str = TRAIN) -> Crop:
        """Crop number `index`, from a feed drawn in proportion to the weights."""
        shares = np.array([weight * feed.has(split) for feed, weight in self.feeds], float)
        rng = np.random.default_rng([index, self.seed, len(shares)])
        return self.feeds[rng.choice(len(shares), p=shares / shares.sum())][0].crop(index, split)

    def negatives(self) -> Iterator[np.ndarray]:
        return chain.from_iterable(feed.negatives() for feed, _ in self.feeds)

    def _add(
        self, feed: Feed, weight: float, real_fire: RealFire, prints: Callable[[], Fingerprints]
    ) -> None:
        self.feeds.append((feed, weight))
        self.ancestry.append(real_fire)
        self._fingerprints.append(prints)
        self.seen |= feed.sources(TRAIN)
        files = set(map(source_file, self.seen))
        for number, (each, _) in enumerate(self.feeds):
            each.withhold(files)
            if len(self.feeds) > 1 and each.has(VALIDATION):
                each.withhold(self._near_duplicates(number, files))

    def _near_duplicates(self, number: int, trained: set[str]) -> set[str]:
        """The files of one feed that look like what another has among the `trained` files."""
        found = [fingerprints() for fingerprints in self._fingerprints]
        own = {k: each for k, each in found.pop(number).items() if source_file(k) not in trained}
        others = {each for f in found for key, each in f.items() if source_file(key) in trained}
        return set(map(source_file, resembling(own, others)))


def _fingerprints(splitter: Splitter, dataset: Dataset | None) -> Fingerprints:
    """Those of a dataset's backgrounds, if they are still where it noted, or of its pictures."""
    if dataset and dataset.record and dataset.record.paste:
        with suppress(InputError):
            scanned = Backgrounds.scan(dataset.record.origin("backgrounds"))
            known = set(map(source_file, scanned.fingerprints))
            if not any(known.isdisjoint(map(source_file, e.sources)) for e in splitter.examples):
                return scanned.fingerprints
    return splitter.survey.fingerprints
