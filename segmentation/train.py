"""`flamesynth train`: fit a segmenter to datasets, or to an endless stream of composites."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from synth_backend.compose.compositor import Compositor
from synth_backend.compose.config import PasteConfig
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.labelled import Dataset, Example
from synth_backend.datasets.output import claimed
from synth_backend.errors import InputError, require_range
from synth_backend.flames.library import read_library
from synth_backend.limits import MAX_SEED
from synth_backend.provenance import inherited
from synth_backend.training.budget import Budget
from synth_backend.training.device import choose_device
from synth_backend.training.harness import RUN, fit

from .mixture import Mixture
from .model import Architecture, Segmenter
from .task import SegmentationTask

log = logging.getLogger(__name__)

DEFAULT_MINUTES = 15.0
DEFAULT_ENCODER = "convnext_tiny.fb_in22k_ft_in1k"
# A streamed sample is a crop: it shows part of a background, and flames fill more of it.
STREAM_CONFIG = PasteConfig().updated(
    {
        "scene": {"zoom": (0.45, 1.0), "mirror": 0.5},
        "fire": {"height": (0.2, 1.0), "distant_height": (0.04, 0.2), "distant": 0.12},
    }
)


def train(
    datasets: Sequence[Path | str] = (),
    *,
    out: Path | str,
    flames: Path | str | None = None,
    backgrounds: Path | str | None = None,
    blend: str = "physical",
    config: PasteConfig = STREAM_CONFIG,
    model: str = "unet",
    encoder: str = DEFAULT_ENCODER,
    tune_encoder: bool = False,
    steps: int | None = None,
    minutes: float | None = None,
    crop: int = 128,
    view: int = 320,
    batch: int = 24,
    learning_rate: float = 3e-3,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Train into the folder `out`, and return it. The same call again resumes.

    `flames` with `backgrounds` streams a new composite for every sample. `backgrounds` alone adds
    fire-free examples to the `datasets`. With no budget, training takes 15 minutes. The encoder
    stays as it was pretrained, unless `tune_encoder` frees its later stages.
    """
    out = Path(out)
    budget = Budget(steps, DEFAULT_MINUTES if steps is None and minutes is None else minutes)
    if not (backgrounds if flames else datasets):
        raise InputError("give a dataset to train on, or both --flames and --backgrounds.")
    streamed = config.updated({"fire": {"negatives": STREAM_CONFIG.fire.negatives}})
    if not flames and (blend != "physical" or streamed != STREAM_CONFIG):
        raise InputError("--blend and --config shape new composites, so they need --flames.")
    require_range("--crop", crop, 64, 2048)
    require_range("--view", view, 64, 4096)
    require_range("--batch", batch, 1, 4096)
    require_range("--learning-rate", learning_rate, 1e-8, 1)
    require_range("--seed", seed, 0, MAX_SEED)
    hardware = choose_device(device)

    data, opened = Mixture(crop, view, seed), [Dataset.open(Path(path)) for path in datasets]
    for dataset in opened:
        data.add_files(list(dataset.examples.values()), len(dataset.examples), dataset.real_fire)
    labelled = sum(len(dataset.examples) for dataset in opened)
    if flames and backgrounds:
        inputs = read_library(Path(flames)), Backgrounds.scan(Path(backgrounds))
        data.add_stream(Compositor(*inputs, config, blend, (crop, crop), seed=seed), labelled or 1)
    elif backgrounds and (share := min(config.fire.negatives, 0.99)):
        negatives = [Example(path, None) for path in Backgrounds.scan(Path(backgrounds)).files()]
        data.add_files(negatives, labelled * share / (1 - share), "none")

    torch.manual_seed(seed)
    network = Segmenter(Architecture(model, encoder, view), pretrained=True)
    network.freeze_encoder(whole=not tune_encoder)
    task = SegmentationTask(network, data.feeds, batch, learning_rate, seed, hardware)
    if not task.validates:
        log.warning("There is no validation split: the data has too few different sources.")
    job: dict[str, Any] = {"architecture": asdict(network.architecture), "budget": asdict(budget)}
    job |= {
        "seed": seed,
        "tune_encoder": tune_encoder,
        "crop": crop,
        "batch": batch,
        "learning_rate": learning_rate,
        "data": data.record,
    }
    sources = [Path(path) for path in (flames, backgrounds) if path]
    sources += [dataset.folder / part for dataset in opened for part in ("images", "masks")]
    real_fire = {"real_fire": inherited(data.ancestry)}
    with claimed(out, RUN, job, overwrite=overwrite, inputs=sources, notes=real_fire):
        fit(
            task,
            out,
            budget,
            hardware,
            {**network.describe(), **real_fire, "seen": sorted(data.seen)},
        )
    return out
