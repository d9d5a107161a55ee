"""The direct engine: a threaded ray marcher that skips empty space."""

import math

import numpy as np

from ..kernels import clamp, f32, i64, interpolate4, kernel, prange, threaded_kernel
from .detail import EMPTY, FLAME, FULL, Volume
from .domain import Domain
from .radiance import SHEET_FUEL, SHEET_WEIGHT, Radiance
from .view import View

_TILE = 8  # pixels
_TABLE = 1024
_BRIGHTEST_FUEL = 0.15  # past the sheet's peak, because the gas there is hotter
_OPAQUE = 0.002  # transmittance at which a ray stops


def march(volume: Volume, domain: Domain, radiance: Radiance, view: View) -> np.ndarray:
    """(H, W, 4) float32 layers: linear RGB emission, and opacity (1 - transmittance)."""
    at = (np.arange(_TABLE + 1) + 0.5) / _TABLE
    # The sheet is thinner than a step, so each step takes its mean from this running integral.
    weights = np.interp(at, SHEET_FUEL, SHEET_WEIGHT)
    sheet = np.stack([np.cumsum(weights) - weights, weights], axis=1).astype(np.float32)
    knots = np.linspace(0, 1, len(radiance.colours))
    colours = np.stack([np.interp(at, knots, band) for band in radiance.colours.T], axis=1)
    eye, axes = domain.to_cells(view.position).astype(np.float32), view.axes.astype(np.float32)
    width, height = view.size
    layers = np.zeros((height, width, 4), np.float32)
    _march(
        volume.voxels,
        volume.contents,
        _depth_bounds(volume.contents, eye, axes, view.focal, width, height),
        eye,
        axes,
        view.focal,
        sheet,
        (colours / domain.flame_cells).astype(np.float32),
        radiance.flame_opacity / domain.flame_cells,
        radiance.smoke_opacity / domain.flame_cells / FULL,
        layers,
    )
    return layers


@kernel
def _depth_bounds(
    contents: np.ndarray, eye: np.ndarray, axes: np.ndarray, focal: float, width: int, height: int
) -> np.ndarray:
    """The nearest and furthest distance at which each tile of pixels sees an occupied cell."""
    rows, columns = (height + _TILE - 1) // _TILE, (width + _TILE - 1) // _TILE
    bounds = np.zeros((rows, columns, 2), np.float32)
    bounds[..., 0] = 1e9
    for z in range(contents.shape[0]):
        for y in range(contents.shape[1]):
            for x in range(contents.shape[2]):
                if contents[z, y, x] == EMPTY:
                    continue
                dx, dy, dz = x - eye[0], y - eye[1], z - eye[2]
                scale = focal / (dx * axes[2, 0] + dy * axes[2, 1] + dz * axes[2, 2]) / _TILE
                across = (dx * axes[0, 0] + dy * axes[0, 1] + dz * axes[0, 2]) * scale
                up = (dx * axes[1, 0] + dy * axes[1, 1] + dz * axes[1, 2]) * scale
                column, row = width / 2 / _TILE + across, height / 2 / _TILE - up
                reach, away = 0.9 * scale, math.sqrt(dx * dx + dy * dy + dz * dz)
                left, right = max(int(column - reach), 0), min(int(column + reach) + 1, columns)
                for j in range(max(int(row - reach), 0), min(int(row + reach) + 1, rows)):
                    for i in range(left, right):
                        bounds[j, i, 0] = min(bounds[j, i, 0], away - 1)
                        bounds[j, i, 1] = max(bounds[j, i, 1], away + 1)
    return bounds


@threaded_kernel
def _march(
    voxels: np.ndarray,
    contents: np.ndarray,
    bounds: np.ndarray,
    eye: np.ndarray,
    axes: np.ndarray,
    focal: float,
    sheet: np.ndarray,
    colours: np.ndarray,
    flame_opacity: float,
    smoke_opacity: float,
    out: np.ndarray,
) -> None:
    height, width, _ = out.shape
    nz, ny, nx = contents.shape
    rows, columns, _ = bounds.shape
    n = f32(voxels.shape[0] // nz)
    strides = (n + f32(2)) // f32(2)  # steps per cell inside the flame
    fine, one, half = f32(1) / strides, f32(1), f32(0.5)
    to_table = f32(_TABLE / FULL)
    for job in prange(rows * columns):
        column, row = divmod(i64(job), rows)
        # Interleaved columns share the flame out evenly between the threads.
        column = column * 2 if column * 2 < columns else (columns - 1 - column) * 2 + 1
        near, far = np.floor(bounds[row, column, 0]), bounds[row, column, 1]
        if near > far:
            continue
        for j in range(row * _TILE, min(row * _TILE + _TILE, height)):
            for i in range(column * _TILE, min(column * _TILE + _TILE, width)):
                a, b = f32((i + 0.5 - width / 2) / focal), f32((height / 2 - j - 0.5) / focal)
                norm = one / math.sqrt(one + a * a + b * b)
                dx = (axes[2, 0] + a * axes[0, 0] + b * axes[1, 0]) * norm
                dy = (axes[2, 1] + a * axes[0, 1] + b * axes[1, 1]) * norm
                dz = (axes[2, 2] + a * axes[0, 2] + b * axes[1, 2]) * norm
                red = green = blue = f32(0)
                last_fuel = last_sum = last_heat = last_smoke = f32(0)
                clear, t, step = one, near, one
                while t < far and clear > _OPAQUE:
                    x, y, z = eye[0] + half + t * dx, eye[1] + half + t * dy, eye[2] + half + t * dz
                    kind = EMPTY
                    if 0 <= x < nx and 0 <= y < ny and 0 <= z < nz:
                        kind = contents[np.uint64(z), np.uint64(y), np.uint64(x)]
                    if kind == EMPTY:
                        last_fuel = last_sum = last_smoke = f32(0)
                        step = one
                        t += step
                        continue
                    fuel, heat, smoke, _ = interpolate4(
                        voxels, (x * n - half, y * n - half, z * n - half)
                    )
                    fuel *= to_table
                    knot = np.uint32(fuel)
                    total = sheet[knot, 0] + sheet[knot, 1] * (fuel - f32(knot))
                    depth, lit = (smoke + last_smoke) * half * f32(smoke_opacity) * step, f32(0)
                    change = fuel - last_fuel
                    if total + last_sum > 0:
                        lit = (total - last_sum) / change if abs(change) > 1 else sheet[knot, 1]
                        lit *= step
                        depth += lit * f32(flame_opacity)
                    # (1 - exp(-depth)) / depth, by a Pade approximant that stays below 1 / depth.
                    escape = (one + half * depth) / (one + depth * (one + half * depth))
                    if lit > 0:
                        # The colour is that of the point in the step that gives most light.
                        along = (
                            clamp((f32(_BRIGHTEST_FUEL * _TABLE) - last_fuel) / change, 0, 1)
                            if abs(change) > 1
                            else half
                        )
                        tone = np.uint32((last_heat + (heat - last_heat) * along) * to_table)
                        lit *= clear * escape
                        red += lit * colours[tone, 0]
                        green += lit * colours[tone, 1]
                        blue += lit * colours[tone, 2]
                    clear *= one - depth * escape
                    last_fuel, last_sum, last_heat, last_smoke = fuel, total, heat, smoke
                    step = fine if kind == FLAME else one
                    t += step
                out[j, i, 0], out[j, i, 1], out[j, i, 2] = red, green, blue
                out[j, i, 3] = one - clear
