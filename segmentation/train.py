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
from synth_backend.datasets.files import content_hash, file_hash
from synth_backend.datasets.labelled import Dataset, Example
from synth_backend.datasets.output import claimed
from synth_backend.datasets.splits import TRAIN
from synth_backend.errors import InputError, require_range
from synth_backend.flames.library import read_library
from synth_backend.limits import MAX_SEED
from synth_backend.provenance import RealFire, inherited
from synth_backend.training.budget import Budget
from synth_backend.training.device import choose_device
from synth_backend.training.harness import RUN, fit

from .feeds import Feed, FileFeed, StreamFeed
from .model import Architecture, Segmenter
from .task import SegmentationTask

log = logging.getLogger(__name__)

DEFAULT_MINUTES = 15.0
DEFAULT_ENCODER = "mobilenetv3_large_100.ra_in1k"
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
    steps: int | None = None,
    minutes: float | None = None,
    crop: int = 128,
    view: int = 320,
    batch: int = 24,
    learning_rate: float = 1.2e-3,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Train into the folder `out`, and return it. The same call again resumes.

    `flames` with `backgrounds` streams a new composite for every sample. `backgrounds` alone adds
    fire-free examples to the `datasets`. With no budget, training takes 15 minutes.
    """
    out = Path(out)
    budget = Budget(steps, DEFAULT_MINUTES if steps is None and minutes is None else minutes)
    if not (backgrounds if flames else datasets):
        raise InputError("give a dataset to train on, or both --flames and --backgrounds.")
    require_range("--crop", crop, 64, 2048)
    require_range("--view", view, 64, 4096)
    require_range("--batch", batch, 1, 4096)
    require_range("--learning-rate", learning_rate, 1e-8, 1)
    require_range("--seed", seed, 0, MAX_SEED)
    hardware = choose_device(device)

    feeds: list[tuple[Feed, float]] = []
    ancestry: list[RealFire] = []
    job: dict[str, Any] = {"datasets": []}
    seen: set[str] = set()  # content ids of all that a gradient may see

    def add_files(examples: Sequence[Example], weight: float) -> None:
        feed = FileFeed.of(examples, crop, view, seed)
        feeds.append((feed, weight))
        hashes = [[file_hash(p) for p in (e.image, e.mask) if p] for e in feed.splits[TRAIN]]
        job["datasets"].append(content_hash(repr(hashes).encode()))
        seen.update(pair[0] for pair in hashes)
        seen.update(source for example in feed.splits[TRAIN] for source in example.sources)

    opened = [Dataset.open(Path(folder)) for folder in datasets]
    for dataset in opened:
        add_files(list(dataset.examples.values()), len(dataset.examples))
        ancestry.append(dataset.real_fire)
    labelled = sum(weight for _, weight in feeds)
    if flames and backgrounds:
        inputs = read_library(Path(flames)), Backgrounds.scan(Path(backgrounds))
        compositor = Compositor(*inputs, config, blend, (crop, crop), seed=seed)
        feeds.append((StreamFeed(compositor), labelled or 1))
        ancestry.append(compositor.real_fire)
        job["stream"] = compositor.record()
        clips, pictures = compositor.pools[TRAIN]
        seen.update(pictures, (clip.id for clip in clips))
    elif backgrounds:
        share = min(config.fire.negatives, 0.99)
        negatives = [Example(path, None) for path in Backgrounds.scan(Path(backgrounds)).files()]
        add_files(negatives, labelled * share / (1 - share))

    torch.manual_seed(seed)
    network = Segmenter(Architecture(model, encoder, view), pretrained=True)
    network.freeze_early_layers()
    task = SegmentationTask(network, feeds, batch, learning_rate, seed, hardware)
    if not task.validates:
        log.warning("There is no validation split: the data has too few different sources.")
    job |= {"architecture": asdict(network.architecture), "budget": asdict(budget), "seed": seed}
    job |= {"crop": crop, "batch": batch, "learning_rate": learning_rate}
    sources = [Path(path) for path in (flames, backgrounds) if path]
    sources += [dataset.folder / part for dataset in opened for part in ("images", "masks")]
    real_fire = {"real_fire": inherited(ancestry)}
    with claimed(out, RUN, job, overwrite=overwrite, inputs=sources, notes=real_fire):
        fit(task, out, budget, hardware, {**network.describe(), **real_fire, "seen": sorted(seen)})
    return out
