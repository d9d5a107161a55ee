"""The one parallel map behind every bulk command."""

import ctypes
import math
import os
import platform
import shutil
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

from .cluster import cluster_map
from .errors import InputError, WorkerLostError, named, require_range
from .limits import MAX_WORKERS

Item = TypeVar("Item")
Result = TypeVar("Result")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "OPENBLAS_NUM_THREADS")
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Each holds a quota of CPU time and then its period, in one file or in two.
_CGROUP_QUOTAS = (
    ("/sys/fs/cgroup/cpu.max",),
    ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)
_MOST_WINDOWS_WORKERS = 61  # a process there can wait on no more
_function: Callable[[Any], Any]  # in a worker: what `parallel_map` was given


def cores() -> int:
    """The cores that this process may use, or a container's quota if that is less."""
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    if sys.platform == "win32":
        limits.append(_MOST_WINDOWS_WORKERS)
    for paths in _CGROUP_QUOTAS:
        with suppress(OSError, ValueError):  # no container, or one whose quota is "max"
            quota, period = (int(word) for path in paths for word in Path(path).read_text().split())
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


def free_memory() -> int:
    """The bytes that the machine has free, or a container's limit if that is less."""
    limits: list[int] = [psutil.virtual_memory().available]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # no container, or one whose limit is "max"
            limits.append(int(Path(path).read_text()))
    return min(limits)


def keep_freed_memory() -> None:
    """Stop glibc returning each item's arrays to the kernel, only to fault them in again.

    It lasts as long as the process, so it is for our own: the command line and the workers.
    """
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 1 << 30)


def set_up_own_process() -> None:
    """Make the global changes that a user's program is spared."""
    keep_freed_memory()
    # Pillow warns from 89 megapixels on, as a phone may take, and `opened` has its own limit.
    warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")


def require_workers(workers: int | None, ray: str | None = None) -> None:
    if workers is not None and ray:
        raise InputError(
            f"{named('workers')} does not go with {named('ray')}, which uses the whole cluster."
        )
    if workers is not None:
        require_range(named("workers"), workers, 1, MAX_WORKERS)


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int | None,
    ray: str | None = None,
) -> Iterator[Result]:
    """`function` of each item, in order. Each worker is a fresh process, sent `function` once.

    `ray` is the address of a cluster whose cores are the workers.
    """
    if ray and items:
        yield from cluster_map(function, items, ray, dict.fromkeys(_THREAD_LIMITS, "1"))
        return
    workers = min(workers or cores(), len(items))
    if workers <= 1:
        yield from map(function, items)
        return
    import loky  # only now, since importing it patches `multiprocessing`

    threads = str(max(1, cores() // workers))
    pool = loky.ProcessPoolExecutor(
        workers,
        initializer=_start_worker,
        initargs=(function, os.getpid()),
        # loky would take a filling cache for a leak, and restart its worker at every 300 MB.
        env={**dict.fromkeys(_THREAD_LIMITS, threads), "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
    )
    try:
        yield from _in_order(pool, _call, items, 8 * workers)
    except BrokenExecutor:
        raise WorkerLostError(
            "a worker was killed, perhaps for lack of memory; run the same command to resume, "
            f"with fewer {named('workers')} if need be."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def threaded_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """As `parallel_map`, on a thread a core, for work that lets go of the interpreter's lock."""
    pool = ThreadPoolExecutor(threads or cores())
    try:
        yield from _in_order(pool, function, items, 2 * (threads or cores()))
    finally:
        pool.shutdown(cancel_futures=True)


def prefetch(items: Iterable[Item], depth: int = 4) -> Iterator[Item]:
    """`items`, of which a thread makes the next few while the caller works on this one."""
    source, end = iter(items), object()
    with ThreadPoolExecutor(1) as thread:
        coming: deque[Future[Any]] = deque(thread.submit(next, source, end) for _ in range(depth))
        while (item := coming.popleft().result()) is not end:
            coming.append(thread.submit(next, source, end))
            yield item


@contextmanager
def background_writer(
    function: Callable[..., Any], depth: int = 4
) -> Iterator[Callable[..., None]]:
    """Yield a stand-in that leaves its calls, in order, to a thread. They end with the block."""
    calls: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(1) as thread:

        def later(*arguments: Any) -> None:
            calls.append(thread.submit(function, *arguments))
            if len(calls) > depth:
                calls.popleft().result()

        yield later
        for call in calls:
            call.result()


def exit_with_parent(parent: int, scratch: Path | None = None) -> None:
    """End this process, and delete `scratch`, soon after `parent` ends or is killed outright."""

    def watch() -> None:
        while psutil.pid_exists(parent) and os.getppid() == first_parent:
            time.sleep(0.25)
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    first_parent = os.getppid()
    threading.Thread(target=watch, daemon=True).start()


def _in_order(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], most: int
) -> Iterator[Result]:
    running: deque[Future[Result]] = deque()
    for item in items:
        running.append(pool.submit(function, item))
        if len(running) > most:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _start_worker(function: Callable[[Any], Any], parent: int) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    exit_with_parent(parent)
    set_up_own_process()


def _call(item: Any) -> Any:
    return _function(item)
