"""`flamesynth train-refiner`: fit FGL-GAN or LGC-GAN to pairs."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ..datasets.splits import VALIDATION
from ..defaults import REFINER_PRESET, SEED
from ..errors import InputError, named, require_choice
from ..pairs.store import PairSet
from ..training.budget import Budget
from ..training.device import choose_device
from ..training.harness import Plan, Run, RunRecord, fit
from .config import PRESETS
from .methods import method_named
from .model import Refiner
from .samples import Samples
from .task import RefinementTask

log = logging.getLogger(__name__)


def train_refiner(
    pairs: Sequence[Path | str],
    *,
    method: str,
    out: Path | str,
    preset: str = REFINER_PRESET,
    settings: Mapping[str, Any] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    seed: int = SEED,
    device: str | None = None,
    workers: int | None = None,
    compile: bool = False,
    overwrite: bool = False,
) -> Path:
    """Train into the folder `out`, and return it. The same call again resumes.

    `method` is fgl or lgc, `preset` is slim or paper, and `settings` changes fields of its
    `RefinerConfig`. With no budget, training takes 15 minutes.
    """
    require_choice(named("preset"), preset, PRESETS)
    usual, folders = PRESETS[preset], [Path(path) for path in pairs]
    config, hardware = usual.config.updated(settings or {}), choose_device(device)
    unused = [name for name in method_named(method).unused_settings if (settings or {}).get(name)]
    if unused:
        raise InputError(
            f"{named('method', method)} leaves no use for {', '.join(unused)} in {named('config')}."
        )
    batch = usual.batch if batch is None else batch
    rate = usual.learning_rate if learning_rate is None else learning_rate
    plan = Plan(Budget.of(steps, minutes), batch, rate, seed)
    data = PairSet.open(folders)
    if not data.splits[VALIDATION]:
        log.warning("There is no validation split: the pairs have too few different sources.")
    torch.manual_seed(seed)
    refiner = Refiner(method, config)
    task = RefinementTask(refiner, Samples(data, config, seed), plan.learning_rate, hardware)
    for part in filter(None, (refiner.local, refiner.whole)) if compile else ():
        part.compile()
    job = {**refiner.describe(), "data": data.digest}
    record = RunRecord(job, refiner.describe(), data.real_fire, folders)
    run = Run(Path(out), record, overwrite, workers)
    fit(task, plan, run, hardware)
    return run.folder
