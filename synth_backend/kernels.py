"""How Numba kernels are compiled, and the small pieces that they share."""

import logging
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numba

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

# Only flags that keep every bit of a result. With reordering or fused multiply-adds, a freshly
# compiled kernel and its cached copy round differently.
EXACT_FAST_MATH = ("nnan", "ninf")
_OPTIONS: dict[str, Any] = {"fastmath": set(EXACT_FAST_MATH), "error_model": "numpy", "nogil": True}

prange: Callable[..., range] = numba.prange
i64: Callable[[Any], Any] = numba.int64  # a `prange` index is unsigned
f32: Callable[[Any], Any] = numba.float32


def kernel(function: Function) -> Function:
    """Compile for one thread, once per installation."""
    return _compiled(function)


def threaded_kernel(function: Function) -> Function:
    """Compile with `prange` loops spread over threads, once per installation. Python calls it."""
    compiled = _compiled(function, parallel=True)

    @wraps(compiled, updated=())
    def call(*arguments: Any) -> Any:
        _start_threads()
        return compiled(*arguments)

    return cast(Function, call)


@cache
def _start_threads() -> None:
    """Have Numba choose its threading layer, and leave its settings as the program had them."""
    settings = vars(numba.config)
    usual = settings["THREADING_LAYER_PRIORITY"]
    # Not TBB: loading the system's copy breaks Blender's, and OpenMP shares its threads with torch.
    settings["THREADING_LAYER_PRIORITY"] = ["omp", "workqueue", "tbb"]
    try:
        numba.get_num_threads()
    finally:
        settings["THREADING_LAYER_PRIORITY"] = usual


def inline(function: Function) -> Function:
    """Compile a small piece of a kernel into its callers."""
    return _compiled(function, forceinline=True)


def _compiled(function: Function, **options: Any) -> Function:
    compiled = numba.njit(**_OPTIONS, **options)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # neither the package's folder nor the home folder can be written
        _warn_of_no_cache()
    return cast(Function, compiled)


@cache
def _warn_of_no_cache() -> None:
    log.warning("Kernels are compiled at every start; set NUMBA_CACHE_DIR to a writable folder.")


@inline
def clamp(value: float, low: float, high: float) -> Any:
    return min(max(f32(value), f32(low)), f32(high))


@inline
def smoothstep(low: float, high: float, value: float) -> Any:
    t = clamp((f32(value) - f32(low)) / (f32(high) - f32(low)), 0, 1)
    return t * t * (f32(3) - f32(2) * t)
