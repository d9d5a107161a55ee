"""Turns the solver's cells into a finer volume, folded by noise that moves with the gas."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..interpolation import interpolate8, sample_points
from ..kernels import clamp, f32, i64, inline, kernel, prange, smoothstep, threaded_kernel
from .noise import PERIOD, noise_at, noise_block, wrapped_texel
from .radiance import SHEET_EDGE
from .solver import DETAIL_RISE, FUEL, LAG, SOOT, TEMPERATURE, Solver

EMPTY, SMOKE, FLAME = 0, 1, 2
FULL = 65535  # the stored value of 1.0

_PIXELS_PER_VOXEL = 2.0
_MAX_VOXELS = 512  # along the longest side
_FAINTEST_SMOKE = 0.001
_STREAK_SMOKE = 0.6
_THIN_SMOKE = 0.02  # taken off everywhere, so that smoke ends in wisps, not at a wall
# Texels of noise per flame height, and how far the noise moves the gas, in flame heights.
_LARGE_TEXELS, _LARGE_SHIFT = 62.0, 0.017
_SMALL_TEXELS, _SMALL_SHIFT = 185.0, 0.0075
_WRINKLE_TEXELS, _WRINKLE_SHIFT = 2, 0.6  # over the small octave's; whole, so that the noise tiles
_STRETCH = 0.42  # the vertical frequency of the noise over the horizontal


@dataclass(frozen=True)
class Volume:
    """One frame, as both engines see it. The arrays are reused for the next frame."""

    voxels: np.ndarray  # (Z, Y, X, 4) uint16: fuel, temperature, smoke, unused
    contents: np.ndarray  # (Z, Y, X) uint8 per solver cell: EMPTY, SMOKE or FLAME
    refinement: int  # voxels per cell along each axis


class _Octave(NamedTuple):
    texels: np.float32  # per cell
    shift: np.float32  # cells
    x: np.float32
    y: np.float32
    z: np.float32


def refinement_for(grid: int, size: tuple[int, int]) -> int:
    """Voxels per cell that are sharp in a picture of this size."""
    return max(2, min(math.ceil(max(size) / grid / _PIXELS_PER_VOXEL), _MAX_VOXELS // grid))


class Detailer:
    """Makes the `Volume` of a solver's present state."""

    def __init__(self, solver: Solver, refinement: int) -> None:
        self._solver = solver
        shape = solver.domain.shape
        voxels = np.zeros((*(side * refinement for side in shape), 4), np.uint16)
        self._volume = Volume(voxels, np.zeros(shape, np.uint8), refinement)
        self._folded = np.zeros((*shape, 4), np.float32)
        self._seen = np.zeros(shape, np.uint8)
        self._smoke_fade = solver.domain.interior(shape[1] / 3, shape[0] / 2.4)

    def __call__(self) -> Volume:
        solver, volume = self._solver, self._volume
        large = self._octave(_LARGE_TEXELS, _LARGE_SHIFT)
        small = self._octave(_SMALL_TEXELS, _SMALL_SHIFT)
        _fold(solver.fields, self._smoke_fade, noise_block(), large, self._folded)
        fuel, smoke = self._folded[..., 0], self._folded[..., 2]
        smoky = smoke * solver.spec.soot > _FAINTEST_SMOKE
        wanted = _dilated(np.where(fuel > 0.7 * SHEET_EDGE, np.uint8(FLAME), smoky))
        _refine(self._folded, wanted, noise_block(), small, volume.contents, volume.voxels)
        return volume

    def _octave(self, texels: float, shift: float) -> _Octave:
        solver = self._solver
        height = solver.domain.flame_cells
        rise = solver.time * texels * np.array([-solver.domain.froude, 0, -DETAIL_RISE * _STRETCH])
        offset = (solver.noise_offset + rise) % PERIOD
        values = (texels / height, shift * height * solver.spec.turbulence, *offset)
        return _Octave(*map(np.float32, values))


def _dilated(cells: np.ndarray) -> np.ndarray:
    for axis in range(3):
        before = np.moveaxis(cells.copy(), axis, 0)
        after = np.moveaxis(cells, axis, 0)
        np.maximum(after[1:], before[:-1], out=after[1:])
        np.maximum(after[:-1], before[1:], out=after[:-1])
    return cells


@threaded_kernel
def _fold(
    fields: np.ndarray, smoke_fade: np.ndarray, noise: np.ndarray, o: _Octave, out: np.ndarray
) -> None:
    """Fuel, temperature, smoke and lag per cell, displaced by the large octave."""
    nz, ny, nx, _ = fields.shape
    for z in prange(nz):
        for y in range(ny):
            for x in range(nx):
                lag = fields[z, y, x, LAG]
                lagged = (f32(z) + lag) * o.texels * f32(_STRETCH)
                a, b, c, patch = noise_at(
                    noise, f32(x) * o.texels + o.x, f32(y) * o.texels + o.y, lagged + o.z
                )
                at = (f32(x) + a * o.shift, f32(y) + b * o.shift, f32(z) + c * o.shift * f32(1.4))
                gas = interpolate8(fields, at)
                # The walls cut nothing off: what is left of the flame fades out before them.
                inside = smoke_fade[z, y, x]
                rough = min(o.shift * o.texels, f32(1))
                out[z, y, x, 0] = gas[FUEL] * smoothstep(0, 0.08, inside)
                out[z, y, x, 1] = gas[TEMPERATURE] * (f32(1) + f32(0.15) * rough * patch)
                # Soot burns away inside the flame, and shows as smoke once it has cooled.
                cooled = f32(1) - f32(0.95) * smoothstep(0.22, 0.55, out[z, y, x, 1])
                out[z, y, x, 2] = max(gas[SOOT] * cooled * inside - f32(_THIN_SMOKE), 0)
                out[z, y, x, 3] = lag


@threaded_kernel
def _refine(
    folded: np.ndarray,
    wanted: np.ndarray,
    noise: np.ndarray,
    o: _Octave,
    contents: np.ndarray,
    voxels: np.ndarray,
) -> None:
    """Fill the voxels of the `wanted` cells, displaced by the small octave, and clear the rest."""
    nz, ny, nx = wanted.shape
    n = voxels.shape[0] // nz
    for cy in prange(ny):
        places, points = np.empty((3, nx * n**3), np.float32), np.empty((3, nx * n**3), np.float32)
        work, cells = np.empty((3, 4 * nx * n**3), np.float32), np.empty(nx * n**3, np.uint32)
        for cz in range(nz):
            row, front, bottom = wanted[cz, cy], i64(cy) * n, cz * n
            for cx in range(nx):
                if row[cx] == EMPTY and contents[cz, cy, cx] != EMPTY:
                    voxels[bottom : bottom + n, front : front + n, cx * n : cx * n + n] = 0
            contents[cz, cy] = row
            if row.any():
                _fill_row(
                    folded, noise, o, row, front, bottom, n, places, points, cells, work, voxels
                )


@kernel
def _fill_row(
    folded: np.ndarray,
    noise: np.ndarray,
    o: _Octave,
    row: np.ndarray,
    front: int,
    bottom: int,
    n: int,
    places: np.ndarray,
    points: np.ndarray,
    cells: np.ndarray,
    work: np.ndarray,
    voxels: np.ndarray,
) -> None:
    """One row of cells along X. Each step is done for all its voxels in turn, the flame's first."""
    pitch, rough = f32(1) / f32(n), min(o.shift * o.texels, f32(1))
    first, (x, y, z), (px, py, pz) = f32(0.5) * pitch - f32(0.5), _three(places), _three(points)
    gas, small, fine = _three(work)
    columns = np.concatenate((_voxel_columns(row, FLAME, n), _voxel_columns(row, SMOKE, n)))
    count, burning = len(columns) * n * n, np.count_nonzero(row == FLAME) * n**3
    v = 0
    for i in columns:
        for k in range(bottom, bottom + n):
            for j in range(front, front + n):
                x[v], y[v], z[v] = (
                    f32(i) * pitch + first,
                    f32(j) * pitch + first,
                    f32(k) * pitch + first,
                )
                v += 1
    for v in range(count):
        px[v], py[v], pz[v] = x[v], y[v], z[v]
    sample_points(folded, points, count, cells, gas)
    lagged = (z[:count] + gas[3 : 4 * count : 4]) * o.texels * f32(_STRETCH) + o.z
    for v in range(count):
        px[v] = wrapped_texel(x[v] * o.texels + o.x)
        py[v] = wrapped_texel(y[v] * o.texels + o.y)
    for v in range(count):
        pz[v] = wrapped_texel(lagged[v])
    sample_points(noise, points, count, cells, small)
    finer, wrinkle = f32(_WRINKLE_TEXELS), f32(_WRINKLE_SHIFT)
    for v in range(burning):  # wrinkles, carried along by the octave above
        px[v] = wrapped_texel((x[v] * o.texels + o.x + small[4 * v]) * finer)
        py[v] = wrapped_texel((y[v] * o.texels + o.y + small[4 * v + 1]) * finer)
        pz[v] = wrapped_texel((lagged[v] + small[4 * v + 2]) * finer)
    sample_points(noise, points, burning, cells, fine)
    for v in range(4 * burning):
        small[v] += wrinkle * fine[v]
    for v in range(count):
        px[v], py[v] = x[v] + small[4 * v] * o.shift, y[v] + small[4 * v + 1] * o.shift
        pz[v] = z[v] + small[4 * v + 2] * o.shift * f32(1.4)
    sample_points(folded, points, count, cells, gas)
    for v in range(count):
        fuel, heat, smoke, patch = gas[4 * v], gas[4 * v + 1], gas[4 * v + 2], small[4 * v + 3]
        # Where the sheet is coolest it is quenched, and leaves a streak of soot.
        streak = smoothstep(0.7, 1.6, -patch) * rough * smoothstep(0.03, 0.1, fuel)
        px[v] = clamp(fuel, 0, 1) * f32(FULL)
        py[v] = clamp(heat * (f32(1) + f32(0.07) * rough * patch), 0, 1) * f32(FULL)
        pz[v] = clamp(smoke + f32(_STREAK_SMOKE) * streak, 0, 1) * f32(FULL)
    for k in range(n):
        for j in range(n):
            line = voxels[bottom + k, front + j]
            for column in range(len(columns)):
                at, source = np.uint64(columns[column]), np.uint64((column * n + k) * n + j)
                line[at, 0], line[at, 1] = np.uint16(px[source]), np.uint16(py[source])
                line[at, 2] = np.uint16(pz[source])


@inline
def _three(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return rows[0], rows[1], rows[2]


@kernel
def _voxel_columns(row: np.ndarray, kind: int, n: int) -> np.ndarray:
    """The X of every voxel in the row's cells of this kind."""
    found = np.flatnonzero(row == kind)
    return np.array([found[v // n] * n + v % n for v in range(len(found) * n)], np.int64)
