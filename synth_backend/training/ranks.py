"""Distributed data-parallel training under `torchrun`. Alone, a process is rank 0 of 1.

Gradients are averaged at each update, and not by the DistributedDataParallel wrapper's hooks: a
GAN runs each network several times a step, and Mask R-CNN skips a head on fire-free batches.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import distributed


def rank() -> int:
    return int(os.environ["RANK"]) if ranks() > 1 else 0


def ranks() -> int:
    return int(os.environ["WORLD_SIZE"]) if distributed.is_torchelastic_launched() else 1


def local_rank() -> int:
    """This process's number on its own machine."""
    return int(os.environ["LOCAL_RANK"]) if ranks() > 1 else 0


def local_ranks() -> int:
    """How many ranks share this machine."""
    return int(os.environ["LOCAL_WORLD_SIZE"]) if ranks() > 1 else 1


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Be one of the launcher's process group, if there is one."""
    if ranks() == 1 or distributed.is_initialized():
        yield
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def average(tensors: Sequence[torch.Tensor]) -> None:
    """Replace each float tensor by its mean over the ranks, in one exchange."""
    if ranks() > 1 and tensors:
        flat = torch.cat([tensor.reshape(-1) for tensor in tensors]) / ranks()
        distributed.all_reduce(flat)
        for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))


def agreed(value: float, device: torch.device) -> float:
    """The mean of the ranks' values, so that all take the same decision from it."""
    if ranks() == 1:
        return value
    shared = torch.tensor(value, dtype=torch.float64, device=device)
    average([shared])
    return float(shared)
