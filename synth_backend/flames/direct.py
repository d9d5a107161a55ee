"""The direct engine: a threaded ray marcher that skips empty space."""

import math
from typing import Any

import numpy as np

from ..interpolation import sample_points
from ..kernels import clamp, f32, i64, inline, kernel, prange, threaded_kernel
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
    columns = bounds.shape[1]
    n, one = f32(voxels.shape[0] // contents.shape[0]), f32(1)
    fine = one / ((n + f32(2)) // f32(2))  # cells per step inside the flame
    most = _TILE * int((sum(contents.shape) + 4) / fine)  # points, on the rays of a tile's row
    for job in prange(columns):
        # Interleaved columns share the flame out evenly between the threads.
        column = i64(job) * 2 if job * 2 < columns else (columns - 1 - i64(job)) * 2 + 1
        points, cells = np.empty((3, most), np.float32), np.empty(most, np.uint32)
        steps, gas = np.empty(most, np.float32), np.empty((most, 4), np.float32)
        left, ends = column * _TILE, np.zeros(_TILE + 1, np.uint64)
        for j in range(height):
            near, far = np.floor(bounds[j // _TILE, column, 0]), bounds[j // _TILE, column, 1]
            rays = min(_TILE, width - left) if near <= far else 0
            for ray in range(rays):
                i = left + ray
                a, b = f32((i + 0.5 - width / 2) / focal), f32((height / 2 - j - 0.5) / focal)
                norm = one / math.sqrt(one + a * a + b * b)
                way = (
                    (axes[2, 0] + a * axes[0, 0] + b * axes[1, 0]) * norm,
                    (axes[2, 1] + a * axes[0, 1] + b * axes[1, 1]) * norm,
                    (axes[2, 2] + a * axes[0, 2] + b * axes[1, 2]) * norm,
                )
                ends[ray + 1] = _walk(
                    contents, eye, way, near, far, fine, n, points, steps, ends[ray]
                )
            if rays:
                sample_points(voxels, points, i64(ends[rays]), cells, gas)
            for ray in range(rays):
                span, i = (ends[ray], ends[ray + 1]), left + ray
                seen = _integrate(
                    gas, steps, span, sheet, colours, f32(flame_opacity), f32(smoke_opacity)
                )
                out[j, i, 0], out[j, i, 1], out[j, i, 2], out[j, i, 3] = seen


@inline
def _walk(
    contents: np.ndarray,
    eye: np.ndarray,
    way: Any,
    near: float,
    far: float,
    fine: float,
    n: float,
    points: np.ndarray,
    steps: np.ndarray,
    count: Any,
) -> Any:
    """Add a ray's points in occupied cells to the `count` so far, and return the new count.

    Points are in voxels. Each has the step that led to it, which is negative out of empty space.
    """
    (nz, ny, nx), one, half = contents.shape, f32(1), f32(0.5)
    ex, ey, ez, t, step = eye[0] + half, eye[1] + half, eye[2] + half, near, -one
    while t < far and count < np.uint64(len(steps)):
        x, y, z = ex + t * way[0], ey + t * way[1], ez + t * way[2]
        kind = EMPTY
        if (min(x, y, z) >= 0) & (x < f32(nx)) & (y < f32(ny)) & (z < f32(nz)):
            kind = contents[np.uint32(z), np.uint32(y), np.uint32(x)]
        if kind == EMPTY:
            step, t = -one, t + one
            continue
        points[0, count], points[1, count], points[2, count] = (
            x * n - half,
            y * n - half,
            z * n - half,
        )
        steps[count] = step
        count += np.uint64(1)
        if kind == FLAME:
            step, t = fine, t + fine
        else:
            step, t = one, t + one
    return count


@inline
def _integrate(
    gas: np.ndarray,
    steps: np.ndarray,
    span: Any,
    sheet: np.ndarray,
    colours: np.ndarray,
    flame_opacity: float,
    smoke_opacity: float,
) -> Any:
    """A ray's red, green, blue and opacity, from the fuel, heat and smoke at its points."""
    one, half, to_table = f32(1), f32(0.5), f32(_TABLE / FULL)
    red = green = blue = last_fuel = last_sum = last_heat = last_smoke = f32(0)
    clear = one
    for v in range(span[0], span[1]):
        fuel, heat, smoke, step = gas[v, 0] * to_table, gas[v, 1], gas[v, 2], steps[v]
        if step < 0:
            step, last_fuel, last_sum, last_smoke = one, f32(0), f32(0), f32(0)
        knot = np.uint32(fuel)
        total = sheet[knot, 0] + sheet[knot, 1] * (fuel - f32(knot))
        depth, lit = (smoke + last_smoke) * half * smoke_opacity * step, f32(0)
        change = fuel - last_fuel
        if total + last_sum > 0:
            lit = ((total - last_sum) / change if abs(change) > 1 else sheet[knot, 1]) * step
            depth += lit * flame_opacity
        # (1 - exp(-depth)) / depth, by a Pade approximant that stays below 1 / depth.
        escape = (one + half * depth) / (one + depth * (one + half * depth))
        if lit > 0:
            # The colour is that of the point in the step that gives most light.
            peak = f32(_BRIGHTEST_FUEL * _TABLE) - last_fuel
            along = clamp(peak / change, 0, 1) if abs(change) > 1 else half
            tone = np.uint32((last_heat + (heat - last_heat) * along) * to_table)
            lit *= clear * escape
            red += lit * colours[tone, 0]
            green += lit * colours[tone, 1]
            blue += lit * colours[tone, 2]
        clear *= one - depth * escape
        if clear <= _OPAQUE:
            break
        last_fuel, last_sum, last_heat, last_smoke = fuel, total, heat, smoke
    return red, green, blue, one - clear
