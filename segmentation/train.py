"""`flamesynth train`: fit a segmenter to datasets, or to an endless stream of composites."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from synth_backend.compose.applicable import require_applicable
from synth_backend.compose.config import PasteConfig
from synth_backend.compose.options import PasteOptions
from synth_backend.compose.placing import Placer
from synth_backend.compose.stream import Stream
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.classes import shared
from synth_backend.datasets.labelled import Dataset
from synth_backend.datasets.splits import VALIDATION
from synth_backend.errors import InputError, require_range
from synth_backend.flames.library import read_library
from synth_backend.provenance import inherited
from synth_backend.storage.hashes import file_hash
from synth_backend.training.budget import Budget
from synth_backend.training.device import choose_device
from synth_backend.training.harness import Plan, Run, fit
from synth_backend.training.weights import weights_path

from .defaults import Defaults, defaults_for
from .mixture import Mixture
from .model import Architecture, Segmenter, load_segmenter
from .networks.deeplabv3 import atrous_rate
from .task import SegmentationTask

log = logging.getLogger(__name__)

# A streamed sample is a crop: it shows part of a background, and flames fill more of it.
STREAM_CONFIG = PasteConfig().updated(
    {
        "scene": {"zoom": (0.45, 1.0), "mirror": 0.5},
        "fire": {"height": (0.2, 1.0), "distant_height": (0.04, 0.2), "distant": 0.12},
    }
)
_FINE_TUNING_RATE = 0.3  # of the model's usual learning rate


def train(
    datasets: Sequence[Path | str] = (),
    *,
    out: Path | str,
    flames: Path | str | None = None,
    backgrounds: Path | str | None = None,
    blend: str = "physical",
    config: PasteConfig = STREAM_CONFIG,
    placer: Placer | None = None,
    mix: Sequence[float] = (),
    fire_class: Sequence[str] = (),
    init: Path | str | None = None,
    model: str | None = None,
    encoder: str | None = None,
    tune_encoder: bool | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    crop: int | None = None,
    view: int | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    device: str | None = None,
    workers: int | None = None,
    compile: bool = False,
    overwrite: bool = False,
) -> Path:
    """Train into the folder `out`, and return it. The same call again resumes.

    `flames` with `backgrounds` streams a new composite for every sample. `backgrounds` alone adds
    fire-free examples to the `datasets`. `mix` weighs each dataset, and then the stream. `init` is
    a run to fine-tune. With no budget, training takes 15 minutes. `tune_encoder` trains the
    encoder's later stages too. What is None suits the model and the device.
    """
    out, budget, hardware = Path(out), Budget.of(steps, minutes), choose_device(device)
    _require_sources(len(datasets), bool(flames), bool(backgrounds), mix)
    _require_used(config, blend, placer, bool(flames), bool(backgrounds))
    if fire_class and not datasets:
        raise InputError("--fire-class is about a dataset's labels, and no dataset is given.")
    start, origin = load_segmenter(Path(init), torch.device("cpu")) if init else (None, {})
    chosen: dict[str, Any] = {"encoder": encoder, "crop": crop, "view": view, "batch": batch}
    chosen |= {"tune_encoder": tune_encoder, "learning_rate": learning_rate}
    model, setup = _set_up(model, start, hardware, chosen)
    plan = Plan(budget, setup.batch, setup.learning_rate, seed)

    data = Mixture(setup.crop, setup.view, seed, instances=model == "maskrcnn")
    data.seen.update(origin.get("seen", ()))
    with shared(fire_class) as classes:
        opened = [Dataset.open(Path(path), classes) for path in datasets]
    weights = list(mix) or [len(dataset.examples) for dataset in opened]
    for dataset, weight in zip(opened, weights, strict=False):
        dataset.require_outlines()
        data.add_files(list(dataset.examples.values()), weight, dataset.real_fire, dataset)
    if flames and backgrounds:
        inputs = read_library(Path(flames)), Backgrounds.scan(Path(backgrounds))
        stream = Stream.of(
            *inputs, PasteOptions(config, blend, (setup.crop, setup.crop), seed=seed, placer=placer)
        )
        data.add_stream(stream, mix[-1] if mix else sum(weights) or 1)
    elif backgrounds and (share := min(config.fire.negatives, 0.99)):
        data.add_backgrounds(
            Backgrounds.scan(Path(backgrounds)), sum(weights) * share / (1 - share)
        )
    if not data.has(VALIDATION):
        log.warning(
            "There is no validation split: too few different sources are left that are not "
            "trained on."
        )

    torch.manual_seed(seed)
    rate = atrous_rate(setup.crop) if model == "deeplabv3" else None
    network = start or Segmenter(
        Architecture(model, setup.encoder, setup.view, setup.widths, rate), pretrained=True
    )
    network.architecture = replace(network.architecture, view=setup.view)
    network.freeze_encoder(whole=not setup.tune_encoder)
    if compile:  # Mask R-CNN's heads see another number of boxes in every step
        (network.net.encoder if model == "maskrcnn" else network.net).compile()
    about = network.describe()
    job = {
        "architecture": about["architecture"],
        "tune_encoder": setup.tune_encoder,
        "crop": setup.crop,
    }
    job |= {"data": data.record, "init": init and file_hash(weights_path(Path(init), "train"))}
    sources = [Path(path) for path in (flames, backgrounds, init) if path]
    sources += [path for dataset in opened for path in dataset.inputs]
    real_fire = inherited([*data.ancestry, origin.get("real_fire", "none")])
    # With no validation split, the starting run's threshold stays.
    validated = sorted(data.validated or origin.get("validated", ()))
    about |= {"seen": sorted(data.seen), "validated": validated}
    run = Run(out, job, about, real_fire, sources, overwrite, workers)
    fit(SegmentationTask(network.to(hardware), data, plan.learning_rate), plan, run, hardware)
    return out


def _require_sources(datasets: int, flames: bool, backgrounds: bool, mix: Sequence[float]) -> None:
    if not (backgrounds if flames else datasets):
        raise InputError("give a dataset to train on, or both --flames and --backgrounds.")
    if mix and len(mix) != datasets + flames:
        raise InputError(
            f"--mix has {len(mix)} weights; give {datasets + flames}: one for each dataset"
            f"{', then one for --flames' * flames}."
        )
    for weight in mix:
        require_range("a weight in --mix", weight, 1e-6, 1e9)


def _require_used(
    config: PasteConfig, blend: str, placer: Placer | None, flames: bool, backgrounds: bool
) -> None:
    asked = {name for _, name in config.chosen().keys() - STREAM_CONFIG.chosen().keys()}
    streamed = config.updated({"fire": {"negatives": STREAM_CONFIG.fire.negatives}})
    if flames:
        require_applicable(PasteOptions(config, blend))
    elif blend != "physical" or placer or asked - {"negatives"} or streamed != STREAM_CONFIG:
        raise InputError("--blend, --config and --placement shape new composites: add --flames.")
    elif asked and config.fire.negatives and not backgrounds:
        raise InputError("--negatives needs --backgrounds, from which they are taken.")


def _set_up(
    model: str | None, start: Segmenter | None, device: torch.device, chosen: dict[str, Any]
) -> tuple[str, Defaults]:
    """The model and its settings: the user's, or else the starting run's, or else the device's."""
    given = {name: value for name, value in chosen.items() if value is not None}
    had = start.architecture if start else None
    if had and (model or had.model, given.get("encoder", had.encoder)) != (had.model, had.encoder):
        raise InputError(
            f"--init is a {had.model} on {had.encoder}; leave out --model and --encoder."
        )
    model = had.model if had else model or "unet"
    setup = defaults_for(model, device.type)
    if had:
        crop, rate = setup.crop * had.view // setup.view, setup.learning_rate * _FINE_TUNING_RATE
        setup = replace(setup, view=had.view, crop=max(crop, 64), learning_rate=rate)
    setup = replace(setup, **given)
    require_range("--crop", setup.crop, 64, 2048)
    require_range("--view", setup.view, 64, 4096)
    return model, setup
