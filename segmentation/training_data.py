"""What `train` is asked to learn from: checking the request, and opening its sources."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from synth_backend.compose.applicable import require_applicable
from synth_backend.compose.config import PasteConfig
from synth_backend.compose.options import PasteOptions
from synth_backend.compose.stream import Stream
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.classes import shared
from synth_backend.datasets.labelled import Dataset
from synth_backend.datasets.splits import VALIDATION
from synth_backend.defaults import BLEND
from synth_backend.errors import InputError, named, require_range
from synth_backend.flames.library import read_library

from .mixture import Mixture

log = logging.getLogger(__name__)

# A streamed sample is a crop: it shows part of a background, and flames fill more of it.
STREAM_CONFIG = PasteConfig().updated(
    {
        "scene": {"zoom": (0.45, 1.0), "mirror": 0.5},
        "fire": {"height": (0.2, 1.0), "distant_height": (0.04, 0.2), "distant": 0.12},
    }
)


@dataclass(frozen=True)
class TrainingData:
    """The fields are `train`'s keywords. Any that would have no effect is refused."""

    datasets: Sequence[Path | str]
    mix: Sequence[float]
    fire_class: Sequence[str]
    flames: Path | str | None
    backgrounds: Path | str | None
    composites: PasteOptions  # with the size and seed still to come from the mixture

    def __post_init__(self) -> None:
        self._require_sources()
        self._require_options_used()
        if self.fire_class and not self.datasets:
            raise InputError(
                f"{named('fire_class')} is about a dataset's labels, and no dataset is given."
            )

    def add_to(self, mixture: Mixture) -> list[Path]:
        """Give `mixture` a feed for each source, and return the paths that the datasets are in."""
        with shared(self.fire_class) as classes:
            opened = [Dataset.open(Path(path), classes) for path in self.datasets]
        weights = list(self.mix) or [len(dataset.examples) for dataset in opened]
        for dataset, weight in zip(opened, weights, strict=False):
            dataset.require_outlines()
            mixture.add_files(list(dataset.examples.values()), weight, dataset.real_fire, dataset)
        if self.flames and self.backgrounds:
            inputs = read_library(Path(self.flames)), Backgrounds.scan(Path(self.backgrounds))
            options = replace(self.composites, size=(mixture.side, mixture.side), seed=mixture.seed)
            weight = self.mix[-1] if self.mix else sum(weights) or 1
            mixture.add_stream(Stream.of(*inputs, options), weight)
        elif self.backgrounds and (share := min(self.composites.config.fire.negatives, 0.99)):
            weight = sum(weights) * share / (1 - share)
            mixture.add_backgrounds(Backgrounds.scan(Path(self.backgrounds)), weight)
        if not mixture.has(VALIDATION):
            log.warning(
                "There is no validation split: too few different sources are left that are not "
                "trained on."
            )
        return [path for dataset in opened for path in dataset.inputs]

    def _require_sources(self) -> None:
        if not (self.backgrounds if self.flames else self.datasets):
            raise InputError(
                f"give a dataset to train on, or both {named('flames')} and {named('backgrounds')}."
            )
        count = len(self.datasets) + bool(self.flames)
        if self.mix and len(self.mix) != count:
            streamed = f", then one for {named('flames')}" if self.flames else ""
            raise InputError(
                f"{named('mix')} has {len(self.mix)} weights; give {count}: one for each dataset"
                f"{streamed}."
            )
        for weight in self.mix:
            require_range(f"a weight in {named('mix')}", weight, 1e-6, 1e9)

    def _require_options_used(self) -> None:
        config, blend = self.composites.config, self.composites.blend
        asked = {name for _, name in config.chosen().keys() - STREAM_CONFIG.chosen().keys()}
        streamed = config.updated({"fire": {"negatives": STREAM_CONFIG.fire.negatives}})
        changed = asked - {"negatives"} or streamed != STREAM_CONFIG
        if self.flames:
            require_applicable(PasteOptions(config, blend))
        elif blend != BLEND or self.composites.placer or changed:
            raise InputError(
                f"{named('blend')}, {named('config')} and {named('placement')} shape new "
                f"composites: add {named('flames')}."
            )
        elif asked and config.fire.negatives and not self.backgrounds:
            raise InputError(
                f"{named('negatives')} needs {named('backgrounds')}, from which they are taken."
            )
