"""`paste`'s samples as a dataset that writes no files."""

import operator
from pathlib import Path

from synth_backend.compose.applicable import require_applicable
from synth_backend.compose.config import PasteConfig
from synth_backend.compose.options import PasteOptions
from synth_backend.compose.pools import Pools
from synth_backend.compose.site import Site
from synth_backend.compose.sprites import Clips
from synth_backend.compose.stream import Stream
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.sample import Sample
from synth_backend.datasets.splits import FEWEST_SOURCES, TRAIN, VALIDATION
from synth_backend.defaults import BLEND, COUNT, SEED
from synth_backend.errors import InputError, named, require_choice, require_range
from synth_backend.flames.library import read_library
from synth_backend.limits import MAX_SAMPLES

from .keywords import Config, chosen_placer, configured, require_whole
from .loaders import cache_budget, own_share

_FLAMES_SHARE = 0.85  # of the caches; the rest is for decoded backgrounds


class FireDataset:
    """A map-style dataset. Item `i` is sample `i` of `paste` with the same keywords, before JPEG.

    As in `paste`, about a tenth of the samples are made of held-out flames and backgrounds. With
    `split="train"` none is, and with `split="val"` all are. `cache_gb` bounds the decoded flames
    and backgrounds that all the workers of a `DataLoader` hold between them.
    """

    def __init__(
        self,
        flames: Path | str,
        backgrounds: Path | str,
        *,
        count: int = COUNT,
        size: tuple[int, int] | None = None,
        split: str | None = None,
        blend: str = BLEND,
        placement: str | None = None,
        placer: Path | str | None = None,
        negatives: float | None = None,
        at: tuple[float, float] | None = None,
        height: float | None = None,
        region: Path | str | None = None,
        occluder: Path | str | None = None,
        keep_scene: bool = False,
        config: Config = None,
        seed: int = SEED,
        cache_gb: float = 1.25,
    ) -> None:
        require_whole(count=count, seed=seed)
        require_range(named("count"), count, 1, MAX_SAMPLES)
        require_choice(named("split"), split or TRAIN, (TRAIN, VALIDATION))
        self._count, self._split, self._budget = count, split, cache_budget(cache_gb)
        config = configured(PasteConfig(), config, negatives)
        site, chosen = Site(at, height, region, occluder), chosen_placer(placement, placer)
        options = PasteOptions(config, blend, size, site, keep_scene, seed, chosen)
        require_applicable(options)
        # Absolute, since a worker may start in another folder.
        clips = Clips.of(read_library(Path(flames).absolute()), self._budget)
        pictures = Backgrounds.scan(Path(backgrounds).absolute(), labelled=True)
        self._stream = Stream(Pools(clips, pictures), options)
        site.record()  # which reads its masks now, and not in every worker
        if split and split not in self._stream.pools.splits:
            if pictures.splits:
                raise InputError(f"{backgrounds} has no {split} split; leave out {named('split')}.")
            raise InputError(
                f"{named('split', split)} needs {FEWEST_SOURCES} different flames and "
                f"{FEWEST_SOURCES} different backgrounds."
            )

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Sample:
        index = range(self._count)[operator.index(index)]
        share = own_share(self._budget)
        self._stream.clips.cache.limit(share * _FLAMES_SHARE)
        self._stream.backgrounds.cache.limit(share * (1 - _FLAMES_SHARE))
        return self._stream.sample(index, self._split)[1]
