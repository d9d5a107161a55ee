"""The parallel map on a Ray cluster. Every node must see the job's files at the same paths."""

import io
import logging
import os
import socket
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .errors import InputError, WorkerLostError, named, needs_extra

_RETRIES = 3  # of an item whose worker or node was lost
_held: tuple[Any, Callable[[Any], Any]] | None = None  # in a worker: the function, and its id


def cluster_map(
    function: Callable[[Any], Any], items: Sequence[Any], address: str, threads: dict[str, str]
) -> Iterator[Any]:
    """`function` of each item, in order, with one core and these variables for each."""
    with needs_extra(named("ray"), "ray"):
        import ray
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    mine = not ray.is_initialized()
    try:
        if mine:
            _knock(address, ray.util.get_node_ip_address)
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Ray cluster answers at {named('ray', address)}: {error}".splitlines()[0]
        ) from None
    try:
        # In a list, so that Ray hands over the reference and not a new copy for every item.
        shared, running = [ray.put(function)], deque[Any]()
        call = ray.remote(num_cpus=1, max_retries=_RETRIES, runtime_env={"env_vars": threads})(
            _call
        )
        folder = Path.cwd() if _holds_relative_path((function, items)) else None
        for item in items:
            running.append(call.remote(shared, folder, item))
            if len(running) > 8 * ray.cluster_resources().get("CPU", 1):
                yield ray.get(running.popleft())
        while running:
            yield ray.get(running.popleft())
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise WorkerLostError(
            f"the cluster lost this job ({type(error).__name__}); run the same command to resume."
        ) from None
    finally:
        if mine:
            ray.shutdown()


def _knock(address: str, own_address: Callable[[], str]) -> None:
    """Ray retries a dead address for many minutes, so try it once first, as Ray will read it."""
    place = urlsplit(address if "://" in address else f"//{address}")
    if place.hostname and place.port:
        local = place.hostname in ("localhost", "127.0.0.1") and not place.scheme
        socket.create_connection(
            (own_address() if local else place.hostname, place.port), 10
        ).close()


def _holds_relative_path(job: Any) -> bool:
    """Whether any path that would be sent with `job` depends on the working folder."""
    from ray.cloudpickle import CloudPickler

    paths = []

    class Search(CloudPickler):
        def persistent_id(self, part: Any) -> None:
            if isinstance(part, Path):
                paths.append(part)

    Search(io.BytesIO()).dump(job)
    return not all(path.is_absolute() for path in paths)


def _call(shared: list[Any], folder: Path | None, item: Any) -> Any:
    import ray

    global _held
    if _held is None or _held[0] != shared[0].hex():
        _held = (shared[0].hex(), ray.get(shared[0]))
    if folder:
        if not folder.is_dir():
            raise InputError(
                f"the node {socket.gethostname()} has no folder {folder}, where this job was "
                "started; give absolute paths that every node can see."
            )
        os.chdir(folder)
    return _held[1](item)
