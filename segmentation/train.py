"""`flamesynth train`: fit a segmenter to datasets, or to an endless stream of composites."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from synth_backend.compose.config import PasteConfig
from synth_backend.compose.options import PasteOptions
from synth_backend.compose.placing import Placer
from synth_backend.defaults import BLEND, SEED
from synth_backend.provenance import inherited
from synth_backend.storage.hashes import file_hash
from synth_backend.training.budget import Budget
from synth_backend.training.device import choose_device
from synth_backend.training.harness import Plan, Run, RunRecord, fit
from synth_backend.training.weights import weights_path

from .choices import Choices
from .mixture import Mixture
from .model import Segmenter, load_segmenter
from .networks.interface import Architecture
from .task import SegmentationTask
from .training_data import STREAM_CONFIG, TrainingData


def train(
    datasets: Sequence[Path | str] = (),
    *,
    out: Path | str,
    flames: Path | str | None = None,
    backgrounds: Path | str | None = None,
    blend: str = BLEND,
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
    seed: int = SEED,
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
    composites = PasteOptions(config, blend, placer=placer)
    sources = TrainingData(datasets, mix, fire_class, flames, backgrounds, composites)
    start, origin = load_segmenter(Path(init), torch.device("cpu")) if init else (None, {})
    choices = Choices(model, encoder, tune_encoder, crop, view, batch, learning_rate)
    kind, setup = choices.completed(start.architecture if start else None, hardware)
    plan = Plan(budget, setup.batch, setup.learning_rate, seed)

    data = Mixture(setup.crop, setup.view, seed, instances=kind.finds_instances)
    data.seen.update(origin.get("seen", ()))
    labelled = sources.add_to(data)

    torch.manual_seed(seed)
    rate = kind.atrous_rate(setup.crop)
    network = start or Segmenter(
        Architecture(kind.name, setup.encoder, setup.view, setup.widths, rate), pretrained=True
    )
    network.architecture = replace(network.architecture, view=setup.view)
    network.freeze_encoder(whole=not setup.tune_encoder)
    if compile:
        network.net.compiled_part().compile()

    about = network.describe()
    # With no validation split, the starting run's threshold stays.
    validated = sorted(data.validated or origin.get("validated", ()))
    record = RunRecord(
        job={
            "architecture": about["architecture"],
            "tune_encoder": setup.tune_encoder,
            "crop": setup.crop,
            "data": data.record,
            "init": init and file_hash(weights_path(Path(init), "train")),
        },
        about=about | {"seen": sorted(data.seen), "validated": validated},
        real_fire=inherited([*data.ancestry, origin.get("real_fire", "none")]),
        inputs=[*(Path(path) for path in (flames, backgrounds, init) if path), *labelled],
    )
    task = SegmentationTask(network.to(hardware), data, plan.learning_rate)
    fit(task, plan, Run(out, record, overwrite, workers), hardware)
    return out
