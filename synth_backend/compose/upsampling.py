"""Enlarging a coarse map one picture row at a time, so that the loops over a row vectorise."""

import numpy as np

from ..kernels import clamp, f32, inline, kernel


@inline
def _between(pixel: int, pixels: int, cells: int) -> tuple[int, float]:
    """The cell before this pixel's centre, and the weight of the next one."""
    at = clamp((f32(pixel) + f32(0.5)) * f32(cells / pixels) - f32(0.5), 0, cells - 1)
    cell = min(int(at), cells - 2)
    return cell, at - f32(cell)


@kernel
def widened(coarse: np.ndarray, channels: int, width: int) -> np.ndarray:
    """(h, channels, width) float32 from the first channels of an (h, w, C) map."""
    rows, columns, _ = coarse.shape
    wide = np.empty((rows, channels, width), np.float32)
    cells, weights = np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        cells[x], weights[x] = _between(x, width, columns)
    for y in range(rows):
        for c in range(channels):
            line, out = coarse[y, :, c].copy(), wide[y, c]
            for x in range(width):
                left = line[cells[x]]
                out[x] = left + (line[cells[x] + np.uint32(1)] - left) * weights[x]
    return wide


@kernel
def fill_row(wide: np.ndarray, y: int, height: int, row: np.ndarray) -> None:
    """Set the (channels, width) `row` to row `y` of a `widened` map in a picture this high."""
    cell, weight = _between(y, height, len(wide))
    above, below, out = wide[cell].reshape(-1), wide[cell + 1].reshape(-1), row.reshape(-1)
    for i in range(len(out)):
        out[i] = above[i] + (below[i] - above[i]) * weight


@kernel
def split_row(pixels: np.ndarray, planes: np.ndarray) -> None:
    """From a (W, 4) row to (4, W)."""
    flat, r, g, b, a = pixels.reshape(-1), planes[0], planes[1], planes[2], planes[3]
    for x in range(len(r)):
        r[x], g[x], b[x], a[x] = flat[4 * x], flat[4 * x + 1], flat[4 * x + 2], flat[4 * x + 3]


@kernel
def join_row(planes: np.ndarray, pixels: np.ndarray) -> None:
    """From (4, W) to a (W, 4) row."""
    flat, r, g, b, a = pixels.reshape(-1), planes[0], planes[1], planes[2], planes[3]
    for x in range(len(r)):
        flat[4 * x], flat[4 * x + 1], flat[4 * x + 2], flat[4 * x + 3] = r[x], g[x], b[x], a[x]


@inline
def planes(channels: int, width: int) -> np.ndarray:
    return np.empty((channels, width), np.float32)
