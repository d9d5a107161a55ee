"""How Numba kernels are compiled, and the vector samplers that they share.

Numba does not vectorise across the channels of one cell, which is all that interpolation does. The
samplers here emit that vector code, and are several times faster than a scalar loop.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

# Only flags that keep every bit of a result. With reordering or fused multiply-adds, a freshly
# compiled kernel and its cached copy round differently.
_FAST = ("nnan", "ninf")
_OPTIONS: dict[str, Any] = {"fastmath": set(_FAST), "error_model": "numpy", "nogil": True}

prange: Callable[..., range] = numba.prange
i64: Callable[[Any], Any] = numba.int64  # a `prange` index is unsigned
f32: Callable[[Any], Any] = numba.float32


def kernel(function: Function) -> Function:
    """Compile for one thread, once per installation."""
    return _compiled(function)


def threaded_kernel(function: Function) -> Function:
    """Compile with `prange` loops spread over threads, once per installation."""
    # Not TBB: loading the system's copy breaks Blender's, and OpenMP shares its threads with torch.
    vars(numba.config)["THREADING_LAYER_PRIORITY"] = ["omp", "workqueue", "tbb"]
    return _compiled(function, parallel=True)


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


def _choose(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b, flags=_FAST), a, b)


def lerp(builder: Any, a: Any, b: Any, weight: Any) -> Any:
    """Emit the code that blends two vectors."""
    lanes = ir.Constant(ir.VectorType(ir.IntType(32), a.type.count), None)
    weights = builder.shuffle_vector(builder.insert_element(a, weight, ir.IntType(32)(0)), a, lanes)
    step = builder.fmul(builder.fsub(b, a, flags=_FAST), weights, flags=_FAST)
    return builder.fadd(a, step, flags=_FAST)


def _sampler(channels: int, combine: Callable[..., Any]) -> Any:
    """`sample(grid, (x, y[, z]))` -> float32 tuple, for a C-ordered ([Z,] Y, X, channels) grid.

    Cell centres lie at whole coordinates, which are clamped to the grid. Each side of the grid
    needs at least two cells.
    """

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        grid_type, point_type = signature.args
        grid = context.make_array(grid_type)(context, builder, arguments[0])
        real, index = ir.FloatType(), ir.IntType(64)
        offset, stride, axes = index(0), index(channels), []
        for axis in range(len(point_type)):
            cells = builder.extract_value(grid.shape, len(point_type) - 1 - axis)
            at = builder.extract_value(arguments[1], axis)
            at = context.cast(builder, at, point_type[axis], types.float32)
            last = builder.sitofp(builder.sub(cells, index(1)), real)
            at = _choose(builder, "<", _choose(builder, ">", at, real(0)), last)
            cell, limit = builder.fptosi(at, index), builder.sub(cells, index(2))
            # Unsigned, so that even a NaN coordinate stays inside the grid.
            cell = builder.select(builder.icmp_unsigned("<", cell, limit), cell, limit)
            axes.append((stride, builder.fsub(at, builder.sitofp(cell, real))))
            offset = builder.add(offset, builder.mul(cell, stride))
            stride = builder.mul(stride, cells)

        def gather(offset: Any, axis: int) -> Any:
            if axis < 0:
                stored = ir.VectorType(context.get_data_type(grid_type.dtype), channels)
                address = builder.bitcast(builder.gep(grid.data, [offset]), stored.as_pointer())
                cell = builder.load(address, align=1)
                if grid_type.dtype == types.float32:
                    return cell
                return builder.uitofp(cell, ir.VectorType(real, channels))
            stride, weight = axes[axis]
            near, far = gather(offset, axis - 1), gather(builder.add(offset, stride), axis - 1)
            return combine(builder, near, far, weight)

        vector = gather(offset, len(axes) - 1)
        values = [builder.extract_element(vector, ir.IntType(32)(c)) for c in range(channels)]
        return context.make_tuple(builder, signature.return_type, values)

    def sample(typing_context: Any, grid: Any, point: Any) -> Any:
        stored = grid.dtype in (types.float32, types.uint16, types.uint8)
        if not (stored and grid.layout == "C" and grid.ndim == len(point) + 1):
            return None
        return types.UniTuple(types.float32, channels)(grid, point), codegen

    return intrinsic(sample)


interpolate4 = _sampler(4, lerp)
interpolate8 = _sampler(8, lerp)
lowest8 = _sampler(8, lambda builder, a, b, _: _choose(builder, "<", a, b))
highest8 = _sampler(8, lambda builder, a, b, _: _choose(builder, ">", a, b))
