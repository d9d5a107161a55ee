"""Bringing a task's batches to the device."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count

import cv2
import loky
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ..parallel import cores, exit_with_parent
from .ranks import rank, ranks

Item = tuple[np.ndarray, ...]  # one training sample
Batch = tuple[torch.Tensor, ...]  # its arrays, stacked

_MOST_LOADERS = 12


def loader_processes(device: torch.device) -> int:
    """None on a CPU, where they would fight the network for cores; threads take turns with it."""
    sharing = min(ranks(), max(torch.accelerator.device_count(), 1))
    return 0 if device.type == "cpu" else min(cores() // sharing - 1, _MOST_LOADERS)


def stacked(items: Sequence[Item]) -> Batch:
    return tuple(torch.from_numpy(np.stack(part)) for part in zip(*items, strict=True))


def gathered(item: Callable[[int], Item], indices: range, threads: int | None = None) -> Batch:
    with ThreadPoolExecutor(threads or cores()) as pool:
        return stacked(list(pool.map(item, indices)))


@dataclass
class _Batches(Dataset[Batch]):
    item: Callable[[int], Item]
    size: int
    threads: int

    def __getitem__(self, number: int) -> Batch:
        indices = range(number * self.size, (number + 1) * self.size)
        return gathered(self.item, indices, self.threads)


def batches(
    item: Callable[[int], Item], size: int, first_step: int, device: torch.device
) -> Generator[Batch, None, None]:
    """This rank's endless batches. No two steps or ranks share an item's index."""
    loaders = loader_processes(device)
    loader = DataLoader(
        _Batches(item, size, 1 if loaders else torch.get_num_threads()),
        batch_size=None,
        sampler=count(first_step * ranks() + rank(), ranks()),
        num_workers=loaders,
        multiprocessing_context=loky.backend.get_context("loky") if loaders else None,
        worker_init_fn=partial(_start_loader, os.getpid()),
        pin_memory=device.type == "cuda",
        generator=torch.Generator(),  # leaves the global one alone
    )
    for batch in loader:
        yield tuple(part.to(device, non_blocking=True) for part in batch)


def _start_loader(parent: int, _: int) -> None:
    cv2.setNumThreads(1)
    exit_with_parent(parent)
