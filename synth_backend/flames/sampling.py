"""Trilinear look-ups in a four-channel grid, for many points at once.

Cells and weights are found for all points in one vectorised loop. Each look-up is then four wide
loads, because neighbours along X lie side by side.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..kernels import clamp, f32, kernel, lerp


def _typed_blend(
    typing_context: Any, grid: Any, at: Any, steps: Any, weights: Any, out: Any, to: Any
) -> Any:
    """Store at `out[to:to + 4]` the blend of the eight cells from `grid[at]` on."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, target = (
            context.make_array(signature.args[n])(context, builder, arguments[n]).data
            for n in (0, 4)
        )
        row, plane = (builder.extract_value(arguments[2], n) for n in range(2))
        wx, wy, wz = (builder.extract_value(arguments[3], n) for n in range(3))
        stored = ir.VectorType(context.get_data_type(grid.dtype), 8)

        def pair(offset: Any) -> Any:
            both = builder.load(
                builder.bitcast(builder.gep(source, [offset]), stored.as_pointer()), align=1
            )
            return (
                both
                if grid.dtype == types.float32
                else builder.uitofp(both, ir.VectorType(ir.FloatType(), 8))
            )

        near, far = (
            lerp(builder, pair(offset), pair(builder.add(offset, plane)), wz)
            for offset in (arguments[1], builder.add(arguments[1], row))
        )
        both = lerp(builder, near, far, wy)
        left, right = (
            builder.shuffle_vector(
                both, both, ir.Constant(ir.VectorType(ir.IntType(32), 4), [*range(n, n + 4)])
            )
            for n in (0, 4)
        )
        result = lerp(builder, left, right, wx)
        address = builder.bitcast(builder.gep(target, [arguments[5]]), result.type.as_pointer())
        builder.store(result, address, align=4)
        return context.get_dummy_value()

    return types.void(grid, types.int64, steps, weights, out, types.int64), codegen


_blend: Any = intrinsic(_typed_blend)


@kernel
def sample_points(
    grid: np.ndarray, points: np.ndarray, count: int, cells: np.ndarray, out: np.ndarray
) -> None:
    """Fill `4 * count` floats of `out` from a C-ordered (Z, Y, X, 4) float32 or uint16 grid.

    `points` is (3, N) float32 x, y, z, with cell centres at whole numbers. They are clamped to
    the grid and used up. `cells` is (N,) uint32 to work in.
    """
    for v in range(count):
        cells[v] = 0
    stride = 1
    for axis in range(3):
        along, side = points[axis], grid.shape[2 - axis]
        last, limit, step = f32(side - 1), np.uint32(side - 2), np.uint32(stride)
        for v in range(count):
            at = clamp(along[v], 0, last)
            cell = min(np.uint32(at), limit)
            along[v] = at - f32(cell)
            cells[v] += np.uint32(cell * step)
        stride *= side
    x, y, z, steps = (
        points[0],
        points[1],
        points[2],
        (4 * grid.shape[2], 4 * grid.shape[2] * grid.shape[1]),
    )
    for v in range(count):
        _blend(grid, 4 * np.int64(cells[v]), steps, (x[v], y[v], z[v]), out, 4 * v)
