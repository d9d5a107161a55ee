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

from ..cache import limit_caches
from ..defaults import MOST_LOADERS
from ..parallel import cores, exit_with_parent, free_memory, keep_freed_memory
from .ranks import local_ranks, rank, ranks

Item = tuple[np.ndarray, ...]  # one training sample
Batch = tuple[torch.Tensor, ...]  # its arrays, stacked

_MEMORY_SHARE = 0.5  # of what is free, for all the loaders of a machine
_BARE_LOADER, _LEAST_CACHES = 600 << 20, 200 << 20  # bytes of one loader


def loader_processes(device: torch.device) -> int:
    """None on a CPU, where they would fight the network for cores; threads take turns with it."""
    if device.type == "cpu":
        return 0
    fitting = _loader_memory() // (_BARE_LOADER + _LEAST_CACHES)
    return max(min(cores() // local_ranks() - 1, fitting, MOST_LOADERS), 0)


def cache_bytes(loaders: int) -> int:
    """What each of this rank's loaders may keep in its caches."""
    return max(_loader_memory() // max(loaders, 1) - _BARE_LOADER, _LEAST_CACHES)


def _loader_memory() -> int:
    return int(free_memory() * _MEMORY_SHARE / local_ranks())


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
    item: Callable[[int], Item],
    size: int,
    first_step: int,
    device: torch.device,
    workers: int | None = None,
) -> Generator[Batch, None, None]:
    """This rank's endless batches. No two steps or ranks share an item's index.

    They are the same for any number of `workers`, the processes that make them.
    """
    loaders = loader_processes(device) if workers is None else workers
    pinned = device.type == "cuda"
    loader = DataLoader(
        _Batches(item, size, 1 if loaders else torch.get_num_threads()),
        batch_size=None,
        sampler=count(first_step * ranks() + rank(), ranks()),
        num_workers=loaders,
        multiprocessing_context=loky.backend.get_context("loky") if loaders else None,
        worker_init_fn=partial(_start_loader, os.getpid(), cache_bytes(loaders)),
        pin_memory=pinned,
        generator=torch.Generator(),  # leaves the global one alone
    )
    for batch in loader:
        # MPS does not hold on to the source of a copy that it has not made yet.
        yield tuple(part.to(device, non_blocking=pinned) for part in batch)


def _start_loader(parent: int, caches: int, _: int) -> None:
    limit_caches(caches)
    keep_freed_memory()
    cv2.setNumThreads(1)
    exit_with_parent(parent)
