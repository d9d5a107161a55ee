"""The training loop: precision, schedule, checkpoints, resume and logging, for any task."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import nn
from tqdm import tqdm

from ..datasets.output import OutputFormat
from ..errors import DivergedError
from .budget import Budget, rate_factor
from .curves import Row, write_curves
from .device import autocast, reduced_precision
from .weights import WEIGHTS_FILE, read_tensors, write_tensors

RUN = OutputFormat(
    "config.json",
    "flamesynth-run",
    1,
    r"(weights|checkpoint)\.safetensors|metrics\.jsonl|curves\.png|samples\.jpg",
)
_CHECKPOINT = "checkpoint.safetensors"
_CHECKPOINT_SECONDS = 120.0
_LOG_POINTS = 50
_MAX_GRADIENT_NORM = 2.0

Update = Callable[[torch.Tensor, torch.optim.Optimizer], None]


class Task(Protocol):
    """What is particular to one kind of network."""

    optimizers: Sequence[torch.optim.Optimizer]

    @property
    def network(self) -> nn.Module: ...

    def batches(self, first_step: int) -> Iterator[Any]:
        """Endless batches, the same for a step whether or not the run was interrupted."""

    def step(self, batch: Any, update: Update) -> Mapping[str, torch.Tensor]:
        """Learn from a batch by calling `update(loss, optimizer)`; return the named losses."""

    def review(self, run: Path, final: bool) -> Row:
        """Write sample pictures to the run, and return validation scores."""


@dataclass
class _Clock:
    steps: int = 0
    seconds: float = 0.0
    rows: list[Row] = field(default_factory=list)


def fit(
    task: Task, run: Path, budget: Budget, device: torch.device, about: Mapping[str, Any]
) -> None:
    """Train until the budget is spent, from the run's checkpoint if it has one.

    `about` goes into the weights file. A finished run is left as it is.
    """
    if (run / WEIGHTS_FILE).exists() and read_tensors(run / WEIGHTS_FILE)[1].get("finished"):
        return
    scaler = torch.GradScaler(device.type, enabled=reduced_precision(device) == torch.float16)
    clock = _restore(task, run / _CHECKPOINT) if (run / _CHECKPOINT).exists() else _Clock()
    peaks = [(group, group["lr"]) for each in task.optimizers for group in each.param_groups]

    def update(loss: torch.Tensor, optimizer: torch.optim.Optimizer) -> None:
        with torch.autocast(device.type, enabled=False):
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM, foreach=device.type != "mps")
            scaler.step(optimizer)
            scaler.update()

    recent: dict[str, list[torch.Tensor]] = defaultdict(list)
    started, saved_at = time.monotonic() - clock.seconds, clock.seconds
    spent = budget.spent(clock.steps, clock.seconds)
    shape = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1, initial=spent, bar_format=shape, leave=False) as bar:
        for batch in task.batches(clock.steps):
            for group, peak in peaks:
                group["lr"] = peak * rate_factor(spent)
            task.network.train()
            with autocast(device):
                for name, loss in task.step(batch, update).items():
                    recent[name].append(loss.detach())
            clock.steps, clock.seconds = clock.steps + 1, time.monotonic() - started
            before, spent = spent, min(budget.spent(clock.steps, clock.seconds), 1)
            saving = spent == 1 or clock.seconds - saved_at > _CHECKPOINT_SECONDS
            if saving or int(spent * _LOG_POINTS) > int(before * _LOG_POINTS):
                losses = {name: torch.stack(seen).mean().item() for name, seen in recent.items()}
                recent.clear()
                if not all(map(math.isfinite, losses.values())):
                    raise DivergedError(
                        f"training diverged by step {clock.steps}; {run} keeps the last good "
                        "weights. Try a lower --learning-rate."
                    )
                clock.rows.append(
                    {"step": clock.steps, "seconds": round(clock.seconds, 1), **losses}
                )
                bar.set_postfix(losses, refresh=False)
                bar.update(spent - bar.n)
            if saving:
                _save(task, run, clock, about, finished=spent == 1)
                saved_at = clock.seconds
            if spent == 1:
                return


def _save(task: Task, run: Path, clock: _Clock, about: Mapping[str, Any], finished: bool) -> None:
    task.network.eval()
    clock.rows[-1].update(task.review(run, finished))
    write_curves(run, clock.rows)
    progress = {"steps": clock.steps, "seconds": round(clock.seconds, 1), "finished": finished}
    write_tensors(run / WEIGHTS_FILE, task.network.state_dict(), {**about, **progress})
    if finished:
        (run / _CHECKPOINT).unlink(missing_ok=True)
        return
    tensors = {f"state/{name}": value for name, value in task.network.state_dict().items()}
    for number, optimizer in enumerate(task.optimizers):
        for weight, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{weight}/{name}": value for name, value in moments.items()}
    write_tensors(
        run / _CHECKPOINT, {**tensors, "rng": torch.get_rng_state()}, {"clock": asdict(clock)}
    )


def _restore(task: Task, path: Path) -> _Clock:
    tensors, about = read_tensors(path)
    torch.set_rng_state(tensors.pop("rng"))
    parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        part, name = key.split("/", 1)
        parts[part][name] = value
    task.network.load_state_dict(parts["state"])
    for number, optimizer in enumerate(task.optimizers):
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        moments: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, value in parts[str(number)].items():
            index, name = key.split("/")
            # Files are row-major, but a fused optimiser walks a moment in its weight's layout.
            like = weights[int(index)]
            moments[int(index)][name] = torch.empty_like(like).copy_(value) if value.ndim else value
        optimizer.load_state_dict({**optimizer.state_dict(), "state": dict(moments)})
    return _Clock(**about["clock"])
