"""The training loop: precision, schedule, checkpoints, resume, ranks and logging, for any task."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from ..errors import DivergedError, named, require_range
from ..limits import MAX_SEED, MAX_WORKERS
from ..provenance import RealFire
from ..storage.files import discard
from ..storage.journal import Journal
from ..storage.output import OutputFormat, claimed
from ..storage.staging import STAGING
from .budget import Budget, rate_factor
from .checkpoint import CHECKPOINT_FILE, Clock, restore, write_checkpoint
from .curves import Row, write_curves
from .device import autocast, reduced_precision
from .loading import Batch, Item, batches
from .ranks import agreed, average, joined, rank, ranks
from .weights import WEIGHTS_FILE, read_tensors, write_tensors

RUN = OutputFormat(
    "config.json",
    "flamesynth-run",
    1,
    r"(weights|checkpoint)\.safetensors|metrics\.jsonl|curves\.png|samples\.jpg",
)
_CHECKPOINT_SECONDS = 120.0
_LOG_POINTS = 50
_MAX_GRADIENT_NORM = 2.0

Update = Callable[[torch.Tensor, torch.optim.Optimizer], None]


class Task(Protocol):
    """What is particular to one kind of network."""

    optimizers: Sequence[torch.optim.Optimizer]

    @property
    def network(self) -> nn.Module:
        """Everything that learns."""

    @property
    def item(self) -> Callable[[int], Item]:
        """Gives training sample number n, the same every time. It is sent to other processes."""

    def step(self, batch: Batch, update: Update) -> Mapping[str, torch.Tensor]:
        """Learn from a batch by calling `update(loss, optimizer)`; return the named losses."""

    def review(self, run: Path, final: bool) -> Row:
        """Write sample pictures to the run, and return validation scores."""

    def weights(self) -> Mapping[str, torch.Tensor]:
        """What the weights file keeps."""


@dataclass(frozen=True)
class Plan:
    """What every kind of run is told."""

    budget: Budget
    batch: int  # on each rank
    learning_rate: float
    seed: int

    def __post_init__(self) -> None:
        require_range(named("batch"), self.batch, 1, 4096)
        require_range(named("learning_rate"), self.learning_rate, 1e-8, 1)
        require_range(named("seed"), self.seed, 0, MAX_SEED)


@dataclass(frozen=True)
class RunRecord:
    """What a run is made from, and what it says of itself."""

    job: Mapping[str, Any]  # beside the plan: whatever would make it a different run
    about: Mapping[str, Any]  # goes into the weights file
    real_fire: RealFire
    inputs: Sequence[Path] = ()


@dataclass(frozen=True)
class Run:
    """Where a run is kept, and how it is carried out."""

    folder: Path
    record: RunRecord
    overwrite: bool = False
    workers: int | None = None  # processes that make samples, which are the same for any number

    def __post_init__(self) -> None:
        require_range(named("workers"), self.workers or 0, 0, MAX_WORKERS)


def fit(task: Task, plan: Plan, run: Run, device: torch.device) -> None:
    """Train until the budget is spent, from the run's checkpoint if it has one.

    A finished run is left as it is. Every rank must see the folder; only the first writes to it.
    """
    record = run.record
    job, notes = {**record.job, **asdict(plan)}, {"real_fire": record.real_fire}
    claim = claimed(
        run.folder, RUN, job, overwrite=run.overwrite, inputs=record.inputs, notes=notes
    )
    with joined(device), nullcontext(run.folder) if rank() else claim as folder:
        if agreed(folder != run.folder, device):  # this also waits until the folder is claimed
            run = replace(run, folder=run.folder / STAGING)
        weights, checkpoint = run.folder / WEIGHTS_FILE, run.folder / CHECKPOINT_FILE
        if not (weights.exists() and read_tensors(weights)[1].get("finished")):
            resumed = checkpoint.exists()
            if not rank():
                Journal(run.folder).adopt(run.folder.iterdir())
            clock = restore(checkpoint, task.network, task.optimizers) if resumed else Clock()
            _train(task, plan, run, device, clock)


def _train(task: Task, plan: Plan, run: Run, device: torch.device, clock: Clock) -> None:
    update = _updater(device)
    peaks = [(group, group["lr"]) for each in task.optimizers for group in each.param_groups]
    recent: dict[str, list[torch.Tensor]] = defaultdict(list)
    started, saved_at = time.monotonic() - clock.seconds, clock.seconds
    spent = plan.budget.spent(clock.steps, clock.seconds)
    shape = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with (
        tqdm(total=1, initial=spent, bar_format=shape, leave=False, disable=rank() > 0) as bar,
        closing(batches(task.item, plan.batch, clock.steps, device, run.workers)) as stream,
    ):
        while spent < 1:
            for group, peak in peaks:
                group["lr"] = peak * rate_factor(spent)
            # A step's dropout and sampling are the same whether or not the run was interrupted.
            key = np.random.SeedSequence([plan.seed, clock.steps, rank()])
            torch.manual_seed(int(key.generate_state(1)[0]))
            batch = next(stream)
            with autocast(device):
                task.network.train()
                for name, loss in task.step(batch, update).items():
                    recent[name].append(loss.detach().float())
            clock.steps, clock.seconds = clock.steps + 1, agreed(time.monotonic() - started, device)
            before, spent = spent, min(plan.budget.spent(clock.steps, clock.seconds), 1)
            saving = spent == 1 or clock.seconds - saved_at > _CHECKPOINT_SECONDS
            if saving or int(spent * _LOG_POINTS) > int(before * _LOG_POINTS):
                bar.set_postfix(_logged(recent, clock, run, device), refresh=False)
                bar.update(spent - bar.n)
            if saving:
                _save(task, run, clock, finished=spent == 1)
                saved_at = clock.seconds


def _updater(device: torch.device) -> Update:
    scaler = torch.GradScaler(device.type, enabled=reduced_precision(device) == torch.float16)

    def update(loss: torch.Tensor, optimizer: torch.optim.Optimizer) -> None:
        weights = [w for group in optimizer.param_groups for w in group["params"]]
        weights = [weight for weight in weights if weight.requires_grad]
        with torch.autocast(device.type, enabled=False):
            optimizer.zero_grad()
            scaler.scale(loss).backward(inputs=weights)
            if ranks() > 1:
                for weight in weights:
                    weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
                average([weight.grad for weight in weights])
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM, foreach=device.type != "mps")
            scaler.step(optimizer)
            scaler.update()
        torch.clear_autocast_cache()  # or a GAN's second pass would use the weights from before

    return update


def _logged(
    recent: dict[str, list[torch.Tensor]], clock: Clock, run: Run, device: torch.device
) -> Row:
    """Turn the recent losses into a row of the log."""
    losses = {n: agreed(torch.stack(seen).mean().item(), device) for n, seen in recent.items()}
    recent.clear()
    _require_finite(all(map(math.isfinite, losses.values())), clock, run)
    clock.rows.append({"step": clock.steps, "seconds": round(clock.seconds, 1), **losses})
    return losses


def _require_finite(finite: bool, clock: Clock, run: Run) -> None:
    if not finite:
        kept = f"{run.folder} keeps the last good weights, if it had got that far"
        if run.folder.name == STAGING:
            kept = f"{run.folder.parent} keeps the earlier run"
        raise DivergedError(
            f"training diverged by step {clock.steps}; {kept}. "
            f"Try a lower {named('learning_rate')}."
        )


def _save(task: Task, run: Run, clock: Clock, finished: bool) -> None:
    _require_finite(all(w.isfinite().all() for w in task.network.parameters()), clock, run)
    average([buffer for buffer in task.network.buffers() if buffer.is_floating_point()])
    if rank():
        return
    task.network.eval()
    with torch.compiler.set_stance("force_eager"):  # a review sees pictures of many sizes
        clock.rows[-1].update(task.review(run.folder, finished))
    write_curves(run.folder, clock.rows)
    progress = {"steps": clock.steps, "seconds": round(clock.seconds, 1), "finished": finished}
    about = {**run.record.about, "real_fire": run.record.real_fire, **progress}
    write_tensors(run.folder / WEIGHTS_FILE, task.weights(), about)
    if finished:
        discard(run.folder / CHECKPOINT_FILE)
    else:
        write_checkpoint(run.folder / CHECKPOINT_FILE, task.network, task.optimizers, clock)
