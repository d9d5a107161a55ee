"""The state from which an interrupted run goes on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import nn

from .curves import Row
from .weights import read_tensors, write_tensors

CHECKPOINT_FILE = "checkpoint.safetensors"


@dataclass
class Clock:
    steps: int = 0
    seconds: float = 0.0
    rows: list[Row] = field(default_factory=list)


def write_checkpoint(
    path: Path, network: nn.Module, optimizers: Sequence[torch.optim.Optimizer], clock: Clock
) -> None:
    tensors = {f"state/{name}": value for name, value in network.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for weight, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{weight}/{name}": value for name, value in moments.items()}
    write_tensors(path, tensors, {"clock": asdict(clock)})


def restore(path: Path, network: nn.Module, optimizers: Sequence[torch.optim.Optimizer]) -> Clock:
    tensors, about = read_tensors(path)
    parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        part, _, name = key.partition("/")
        parts[part][name] = value
    network.load_state_dict(parts["state"])
    for number, optimizer in enumerate(optimizers):
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        moments: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, value in parts[str(number)].items():
            index, name = key.split("/")
            # Files are row-major, but a fused optimiser walks a moment in its weight's layout.
            like = weights[int(index)]
            moments[int(index)][name] = torch.empty_like(like).copy_(value) if value.ndim else value
        optimizer.load_state_dict({**optimizer.state_dict(), "state": dict(moments)})
    return Clock(**about["clock"])
