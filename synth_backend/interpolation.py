"""Bilinear and trilinear look-ups for Numba kernels, at one point or at many.

Numba does not vectorise across the channels of one cell, which is all that interpolation does. The
samplers here emit that vector code, and are several times faster than a scalar loop. Cell centres
lie at whole coordinates, which are clamped to the grid. Each side needs at least two cells.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .kernels import EXACT_FAST_MATH as _FAST
from .kernels import kernel

_REAL, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)


def _choose(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b, flags=_FAST), a, b)


def _lerp(builder: Any, a: Any, b: Any, weight: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(_INT32, a.type.count), None)
    weights = builder.shuffle_vector(builder.insert_element(a, weight, _INT32(0)), a, lanes)
    step = builder.fmul(builder.fsub(b, a, flags=_FAST), weights, flags=_FAST)
    return builder.fadd(a, step, flags=_FAST)


def _locate(builder: Any, at: Any, cells: Any) -> tuple[Any, Any]:
    """Emit the cell before `at` on an axis of so many `cells`, and the weight of the next."""
    index = cells.type
    last = builder.sitofp(builder.sub(cells, index(1)), _REAL)
    at = _choose(builder, "<", _choose(builder, ">", at, _REAL(0)), last)
    cell, limit = builder.fptosi(at, index), builder.sub(cells, index(2))
    # Unsigned, so that even a NaN coordinate stays inside the grid.
    cell = builder.select(builder.icmp_unsigned("<", cell, limit), cell, limit)
    return cell, builder.fsub(at, builder.sitofp(cell, _REAL))


def _gather(
    builder: Any,
    first: Any,
    lanes: int,
    axes: Sequence[tuple[Any, Any]],
    combine: Callable[..., Any] = _lerp,
) -> Any:
    """Emit the blend of `lanes` numbers at the address `first` with their neighbours.

    `axes` are (stride, weight), in the order in which they are blended. That decides the rounding.
    """
    if not axes:
        stored = ir.VectorType(first.type.pointee, lanes)
        cell = builder.load(builder.bitcast(first, stored.as_pointer()), align=1)
        real = ir.VectorType(_REAL, lanes)
        return cell if stored == real else builder.uitofp(cell, real)
    *inner, (stride, weight) = axes
    near, far = (
        _gather(builder, address, lanes, inner, combine)
        for address in (first, builder.gep(first, [stride]))
    )
    return combine(builder, near, far, weight)


def _readable(grid: Any) -> bool:
    return grid.dtype in (types.float32, types.uint16, types.uint8) and grid.layout == "C"


def _sampler(channels: int, combine: Callable[..., Any]) -> Any:
    """`sample(grid, (x, y[, z]))` -> float32 tuple, for a C-ordered ([Z,] Y, X, channels) grid."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        grid_type, point_type = signature.args
        grid = context.make_array(grid_type)(context, builder, arguments[0])
        offset, stride, axes = _INT64(0), _INT64(channels), []
        for axis in range(len(point_type)):
            cells = builder.extract_value(grid.shape, len(point_type) - 1 - axis)
            at = builder.extract_value(arguments[1], axis)
            at = context.cast(builder, at, point_type[axis], types.float32)
            cell, weight = _locate(builder, at, cells)
            axes.append((stride, weight))
            offset = builder.add(offset, builder.mul(cell, stride))
            stride = builder.mul(stride, cells)
        vector = _gather(builder, builder.gep(grid.data, [offset]), channels, axes, combine)
        values = [builder.extract_element(vector, _INT32(c)) for c in range(channels)]
        return context.make_tuple(builder, signature.return_type, values)

    def sample(typing_context: Any, grid: Any, point: Any) -> Any:
        if not (_readable(grid) and grid.ndim == len(point) + 1):
            return None
        return types.UniTuple(types.float32, channels)(grid, point), codegen

    return intrinsic(sample)


interpolate4 = _sampler(4, _lerp)
interpolate8 = _sampler(8, _lerp)
lowest8 = _sampler(8, lambda builder, a, b, _: _choose(builder, "<", a, b))
highest8 = _sampler(8, lambda builder, a, b, _: _choose(builder, ">", a, b))


def _typed_locate(typing_context: Any, at: Any, cells: Any) -> Any:
    """`_locate` for a kernel, in 32 bits, so that a loop over points is vectorised."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_tuple(builder, signature.return_type, _locate(builder, *arguments))

    return types.Tuple((types.uint32, types.float32))(types.float32, types.uint32), codegen


def _typed_blend(
    typing_context: Any, grid: Any, at: Any, steps: Any, weights: Any, out: Any, to: Any
) -> Any:
    """Store at `out[to:to + 4]` the blend of the eight cells from `grid[at]` on."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, target = (
            builder.gep(
                context.make_array(signature.args[n])(context, builder, arguments[n]).data,
                [arguments[n + 1]],
            )
            for n in (0, 4)
        )
        row, plane = (builder.extract_value(arguments[2], n) for n in range(2))
        wx, wy, wz = (builder.extract_value(arguments[3], n) for n in range(3))
        # Neighbours along X lie side by side, so each wide load takes both, and X is blended last.
        both = _gather(builder, source, 8, [(plane, wz), (row, wy)])
        left, right = (
            builder.shuffle_vector(
                both, both, ir.Constant(ir.VectorType(_INT32, 4), [*range(n, n + 4)])
            )
            for n in (0, 4)
        )
        result = _lerp(builder, left, right, wx)
        builder.store(result, builder.bitcast(target, result.type.as_pointer()), align=4)
        return context.get_dummy_value()

    if not _readable(grid):
        return None
    return types.void(grid, types.int64, steps, weights, out, types.int64), codegen


_cell_and_weight: Any = intrinsic(_typed_locate)
_blend: Any = intrinsic(_typed_blend)


@kernel
def sample_points(
    grid: np.ndarray, points: np.ndarray, count: int, cells: np.ndarray, out: np.ndarray
) -> None:
    """Fill `4 * count` floats of `out` from a C-ordered (Z, Y, X, 4) float32 or uint16 grid.

    `points` is (3, N) float32 x, y, z, and is used up. `cells` is (N,) uint32 to work in.
    """
    for v in range(count):
        cells[v] = 0
    stride = 1
    for axis in range(3):
        along, side, step = points[axis], np.uint32(grid.shape[2 - axis]), np.uint32(stride)
        for v in range(count):
            cell, along[v] = _cell_and_weight(along[v], side)
            cells[v] += np.uint32(cell * step)
        stride *= grid.shape[2 - axis]
    x, y, z = points[0], points[1], points[2]
    steps = 4 * grid.shape[2], 4 * grid.shape[2] * grid.shape[1]
    for v in range(count):
        _blend(grid, 4 * np.int64(cells[v]), steps, (x[v], y[v], z[v]), out, 4 * v)
