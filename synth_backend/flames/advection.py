"""Moving eight interleaved fields: MacCormack advection by the first three, and diffusion."""

import numpy as np

from ..interpolation import highest8, interpolate8, lowest8
from ..kernels import f32, i64, prange, threaded_kernel


@threaded_kernel
def advect(fields: np.ndarray, dt: float, scratch: np.ndarray, out: np.ndarray) -> None:
    """Carry (Z, Y, X, 8) float32 `fields` along for `dt`; velocity is in cells per unit time."""
    nz, ny, nx, _ = fields.shape
    step = f32(dt)
    for z in prange(nz):
        for y in range(ny):
            for x in range(nx):
                u, v, w = fields[z, y, x, 0], fields[z, y, x, 1], fields[z, y, x, 2]
                came = interpolate8(
                    fields, (f32(x) - u * step, f32(y) - v * step, f32(z) - w * step)
                )
                for c in range(8):
                    scratch[z, y, x, c] = came[c]
    for z in prange(nz):
        for y in range(ny):
            for x in range(nx):
                u, v, w = fields[z, y, x, 0], fields[z, y, x, 1], fields[z, y, x, 2]
                behind = (f32(x) - u * step, f32(y) - v * step, f32(z) - w * step)
                ahead = (f32(x) + u * step, f32(y) + v * step, f32(z) + w * step)
                returned = interpolate8(scratch, ahead)
                low, high = lowest8(fields, behind), highest8(fields, behind)
                for c in range(8):
                    corrected = scratch[z, y, x, c] + f32(0.5) * (fields[z, y, x, c] - returned[c])
                    out[z, y, x, c] = min(max(corrected, low[c]), high[c])


@threaded_kernel
def diffuse(fields: np.ndarray, amount: float, out: np.ndarray) -> None:
    """One explicit step of diffusion; `amount` is in cells squared, and stable up to 1/6."""
    nz, ny, nx, _ = fields.shape
    share = f32(amount)
    for plane in prange(nz):
        z = i64(plane)
        for y in range(ny):
            here, result = fields[z, y].reshape(nx * 8), out[z, y].reshape(nx * 8)
            a, b = fields[max(z - 1, 0), y].ravel(), fields[min(z + 1, nz - 1), y].ravel()
            c, d = fields[z, max(y - 1, 0)].ravel(), fields[z, min(y + 1, ny - 1)].ravel()
            for i in range(nx * 8):
                result[i] = here[i] + share * (a[i] + b[i] + c[i] + d[i] - f32(4) * here[i])
            for i in range(nx * 8 - 8):
                result[i] += share * (here[i + 8] - here[i])
            for i in range(nx * 8 - 8):
                result[i + 8] += share * (here[i] - here[i + 8])
