"""Pressure projection: an exact Poisson solve in the Laplacian's eigenbasis.

The floor is closed, and the sides and top are open to still air. The transforms are small dense
products: at these sizes they beat an FFT, and they give the same bits on any number of threads.
"""

import numpy as np

from ..kernels import f32, i64, inline, prange, threaded_kernel


class Projection:
    """Removes the divergence from velocity fields of one shape."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        (self._z, kz), (self._y, ky), (self._x, kx) = (
            _modes(cells, closed_start=axis == 0) for axis, cells in enumerate(shape)
        )
        self._inverse = (1 / (kz[:, None, None] + ky[:, None] + kx)).astype(np.float32)
        self._pressure, self._scratch = np.zeros((2, *shape), np.float32)

    def __call__(self, fields: np.ndarray) -> None:
        """Project channels 0 to 2 of (Z, Y, X, 8) float32 `fields`, in place."""
        pressure, scratch = self._pressure, self._scratch
        _divergence(fields, pressure)
        _transform(pressure, self._x[1], self._y[0], self._z[0], scratch)
        scratch *= self._inverse
        _transform(scratch, self._x[0], self._y[1], self._z[1], pressure)
        _subtract_gradient(pressure, fields)


def _modes(cells: int, closed_start: bool) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvectors as rows and as columns, and the eigenvalues, of the second difference."""
    at = np.arange(cells)
    if closed_start:
        frequency = np.pi * (at + 0.5) / (cells + 0.5)
        basis = np.cos(np.outer(frequency, at + 0.5))
    else:
        frequency = np.pi * (at + 1) / (cells + 1)
        basis = np.sin(np.outer(frequency, at + 1))
    basis /= np.sqrt((basis**2).sum(axis=1, keepdims=True))
    return np.array([basis, basis.T], np.float32, order="C"), 2 * np.cos(frequency) - 2


@inline
def _combine(weights: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """out = weights @ rows, four rows at a time so that `out` is stored less often."""
    count, width = rows.shape
    for i in range(width):
        out[i] = 0
    for k in range(0, count - 3, 4):
        a, b, c, d = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        p, q, r, s = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        for i in range(width):
            out[i] += a * p[i] + b * q[i] + c * r[i] + d * s[i]
    for k in range(count - count % 4, count):
        for i in range(width):
            out[i] += weights[k] * rows[k, i]


@threaded_kernel
def _transform(
    values: np.ndarray,
    x_columns: np.ndarray,
    y_rows: np.ndarray,
    z_rows: np.ndarray,
    out: np.ndarray,
) -> None:
    nz, ny, nx = values.shape
    for z in prange(nz):
        _combine(z_rows[z], values.reshape(nz, ny * nx), out[z].reshape(ny * nx))
        plane = np.empty((ny, nx), np.float32)
        for y in range(ny):
            _combine(y_rows[y], out[z], plane[y])
        for y in range(ny):
            _combine(plane[y], x_columns, out[z, y])


@threaded_kernel
def _divergence(fields: np.ndarray, out: np.ndarray) -> None:
    nz, ny, nx = out.shape
    for plane in prange(nz):
        z = i64(plane)
        below, above, floor = max(z - 1, 0), min(z + 1, nz - 1), f32(1 if z else -1)
        for y in range(ny):
            before, after = max(y - 1, 0), min(y + 1, ny - 1)
            for x in range(nx):
                du = fields[z, y, min(x + 1, nx - 1), 0] - fields[z, y, max(x - 1, 0), 0]
                dv = fields[z, after, x, 1] - fields[z, before, x, 1]
                dw = fields[above, y, x, 2] - floor * fields[below, y, x, 2]
                out[z, y, x] = f32(0.5) * (du + dv + dw)


@threaded_kernel
def _subtract_gradient(p: np.ndarray, fields: np.ndarray) -> None:
    nz, ny, nx = p.shape
    air, half = f32(0), f32(0.5)
    for plane in prange(nz):
        z = i64(plane)
        for y in range(ny):
            for x in range(nx):
                dx = (p[z, y, x + 1] if x + 1 < nx else air) - (p[z, y, x - 1] if x else air)
                dy = (p[z, y + 1, x] if y + 1 < ny else air) - (p[z, y - 1, x] if y else air)
                dz = (p[z + 1, y, x] if z + 1 < nz else air) - p[max(z - 1, 0), y, x]
                fields[z, y, x, 0] -= half * dx
                fields[z, y, x, 1] -= half * dy
                fields[z, y, x, 2] -= half * dz
