"""The one parallel map behind every bulk command."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import Any, TypeVar

import loky
import psutil

from .errors import require_range
from .limits import MAX_WORKERS

Item = TypeVar("Item")
Result = TypeVar("Result")


_function: Callable[[Any], Any]  # in a worker: what `parallel_map` was given


def cores() -> int:
    """The cores that this process may use."""
    return int(loky.cpu_count())


def require_workers(workers: int | None) -> None:
    if workers is not None:
        require_range("--workers", workers, 1, MAX_WORKERS)


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int | None
) -> Iterator[Result]:
    """`function` of each item, in order. Each worker is a fresh process, sent `function` once."""
    workers = min(workers or cores(), len(items))
    if workers <= 1:
        yield from map(function, items)
        return
    threads = str(max(1, cores() // workers))
    limits = ("NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "OPENBLAS_NUM_THREADS")
    pool = loky.ProcessPoolExecutor(
        workers,
        initializer=_start_worker,
        initargs=(function, os.getpid()),
        env=dict.fromkeys(limits, threads),
    )
    try:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(_call, item))
            if len(running) > 8 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenExecutor:
        raise ChildProcessError(
            "a worker was killed, perhaps for lack of memory; run the same command to resume, "
            "with fewer --workers if need be."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def exit_with_parent(parent: int) -> None:
    """End this process soon after `parent` ends, even if that was killed outright."""

    def watch() -> None:
        while psutil.pid_exists(parent) and os.getppid() == first_parent:
            time.sleep(0.25)
        os._exit(1)

    first_parent = os.getppid()
    threading.Thread(target=watch, daemon=True).start()


def _start_worker(function: Callable[[Any], Any], parent: int) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    exit_with_parent(parent)


def _call(item: Any) -> Any:
    return _function(item)
