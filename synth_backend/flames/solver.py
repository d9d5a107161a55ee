"""A buoyant diffusion flame on a grid.

Lengths are in cells and times in units of sqrt(L / g), with L the mean flame height, so fires of
every size share one set of constants (Froude scaling).
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels import clamp, f32, i64, prange, smoothstep, threaded_kernel
from .advection import advect, diffuse
from .domain import Domain
from .noise import PERIOD, noise_at, noise_block
from .pressure import Projection
from .sources import Source, heskestad_height
from .spec import FlameSpec

# Channels of the fields. LAG is how far the gas has fallen behind a steady rise at DETAIL_RISE:
# noise that is looked up at the lagged height moves with the gas.
U, V, W, FUEL, TEMPERATURE, SOOT, LAG = range(7)

STOICHIOMETRIC_FUEL = 0.12  # the fuel fraction at the flame sheet
DETAIL_RISE = 1.0  # flame heights per time unit

_BUOYANCY = 3.0  # gravities, in the hottest gas
# Fuel burns at _BURN_RATE + _BURN_RATE_WIDE * D / L per time unit. The second term stands for the
# mixing that the grid cannot resolve over a wide source. Both are fitted to Heskestad's height.
_BURN_RATE, _BURN_RATE_WIDE = 0.95, 0.85
_BURN_FLOOR = 0.12  # makes the last fuel burn out in a finite time
_HEATING_RATE = 14.0  # per time unit
_RADIATIVE_LOSS = 0.58  # share of the flame temperature lost by the time that the fuel is spent
_COOLING_RATE = 1.6  # per time unit
_LAG_DECAY = 4.0  # per time unit
_SMOKE_DILUTION = 0.35  # per time unit, by eddies smaller than a cell
_TRANSITION = 0.35  # the turbulence below which molecular diffusion shapes the flame
_LAMINAR_DIFFUSION = 0.0016  # flame heights squared per time unit
_LAMINAR_BURNING = 0.8  # with no eddies to thin its fuel, a smooth flame would burn too tall
_CONFINEMENT = 0.55
_STIRRING = 1.5  # gravities
# The boundary layer that makes a real pool puff is thinner than a cell, so the source is pulsed.
_PUFFING = 1.5  # Hz times sqrt(m): the frequency is this over sqrt(D)
_PUFF_STRENGTH = 5.0  # gravities
_PRE_ROLL = 3.0  # time units
_CELLS_PER_STEP = 2.4  # at a speed of one flame height per time unit


class _Step(NamedTuple):
    dt: np.float32
    flame_cells: np.float32
    wind: np.float32
    turbulence: np.float32
    burn_rate: np.float32
    puff: np.float32  # upward acceleration at the source, in gravities
    spread: np.float32  # share of the source that burns
    outflow_x: np.float32
    outflow_y: np.float32
    outflow_z: np.float32
    noise_x: np.float32
    noise_y: np.float32
    noise_z: np.float32


class Solver:
    """The state of one fire. It starts developed, or at ignition if the spec has `growth`."""

    def __init__(self, spec: FlameSpec, source: Source, grid: int) -> None:
        self.spec, self.source = spec, source
        self.domain = domain = Domain.around(source, spec.wind, grid)
        self.fields, self._next, self._scratch = np.zeros((3, *domain.shape, 8), np.float32)
        self.fields[..., U] = domain.froude * domain.flame_cells
        self.time = 0.0  # in time units
        self.noise_offset = np.random.default_rng([spec.seed, 2]).uniform(0, PERIOD, 3)
        self._vorticity = np.zeros((*domain.shape, 4), np.float32)
        self._release, self._ignition = _release_rate(source, domain)
        self._interior = domain.interior(grid / 32, grid / 16)
        self._width = float(np.ptp(source.points, axis=0).max())
        self._project = Projection(domain.shape)
        if not spec.growth:
            self.advance(_PRE_ROLL * domain.time_unit)

    def advance(self, seconds: float) -> None:
        """Burn for this long."""
        duration = seconds / self.domain.time_unit
        steps = math.ceil(duration * max(self.domain.flame_cells, 16) / _CELLS_PER_STEP)
        for _ in range(steps):
            self._step(duration / steps)

    def _step(self, dt: float) -> None:
        domain, spec = self.domain, self.spec
        self.time += dt
        # A t-squared fire: the burning radius grows at a steady rate.
        spread = self.time * domain.time_unit / spec.growth if spec.growth else 1.0
        drift = (self.noise_offset + self.time * np.array([3.0, 5.0, -22.0])) % PERIOD
        outflow = np.array(self.source.outflow) * domain.flame_cells
        wind = domain.froude * domain.flame_cells
        laminar = max(0.0, 1 - spec.turbulence / _TRANSITION)
        burning = _BURN_RATE + _BURN_RATE_WIDE * min(1 / heskestad_height(1, spec.intensity), 1.2)
        burning *= 1 + _LAMINAR_BURNING * laminar * (1 - spec.premixing)
        values = (
            dt,
            domain.flame_cells,
            wind,
            spec.turbulence,
            burning,
            self._puff(),
            min(spread, 1),
        )
        advect(self.fields, dt, self._scratch, self._next)
        self.fields, self._next = self._next, self.fields
        _curl(self.fields, self._vorticity)
        _burn(
            self.fields,
            self._vorticity,
            self._release,
            self._ignition,
            self._interior,
            noise_block(),
            _Step(*map(np.float32, (*values, *outflow, *drift))),
        )
        mixing = _LAMINAR_DIFFUSION * laminar * domain.flame_cells**2 * dt
        passes = math.ceil(mixing / 0.15)
        for _ in range(passes):
            diffuse(self.fields, mixing / passes, self._next)
            self.fields, self._next = self._next, self.fields
        self._project(self.fields)

    def _puff(self) -> float:
        turns = _PUFFING / math.sqrt(self.source.diameter) * self.time * self.domain.time_unit
        # Real puffs are not clockwork, and the parts of a wide fire do not puff together.
        jitter = np.sin(turns * np.array([0.61, 1.07, 1.73]) + self.noise_offset).sum() * 0.07
        together = min(1.0, self.source.diameter / self._width)
        swing = math.sin(2 * math.pi * (turns + jitter))
        return _PUFF_STRENGTH * self.spec.turbulence * together * swing


def _release_rate(source: Source, domain: Domain) -> tuple[np.ndarray, np.ndarray]:
    """Per cell: how much of it is source (0 to 1), and the spread at which it catches fire."""
    points = domain.to_cells(source.points)
    release = np.zeros(domain.shape, np.float32)
    radius = max(1.3, 0.035 * domain.flame_cells)
    reach = range(-math.ceil(radius), math.ceil(radius) + 1)
    for offset in np.array(np.meshgrid(reach, reach, reach)).reshape(3, -1).T:
        cells = np.clip(np.rint(points).astype(int) + offset, 0, np.array(domain.cells) - 1)
        closeness = (radius + 0.5 - np.linalg.norm(cells - points, axis=1)) / 1.2
        np.maximum.at(release, tuple(cells.T[::-1]), np.clip(closeness, 0, 1).astype(np.float32))
    first = points[np.argmin(np.linalg.norm(points - points.mean(axis=0), axis=1))]
    z, y, x = np.ogrid[: domain.shape[0], : domain.shape[1], : domain.shape[2]]
    away = np.sqrt((x - first[0]) ** 2 + (y - first[1]) ** 2 + (z - first[2]) ** 2)
    return release, np.maximum(0, (away - 1.5) / away[release > 0].max()).astype(np.float32)


@threaded_kernel
def _curl(f: np.ndarray, out: np.ndarray) -> None:
    """Vorticity and its magnitude."""
    nz, ny, nx, _ = f.shape
    half = f32(0.5)
    for plane in prange(nz - 2):
        z = i64(plane) + 1
        for y in range(1, ny - 1):
            for x in range(1, nx - 1):
                a = f[z, y + 1, x, W] - f[z, y - 1, x, W] - f[z + 1, y, x, V] + f[z - 1, y, x, V]
                b = f[z + 1, y, x, U] - f[z - 1, y, x, U] - f[z, y, x + 1, W] + f[z, y, x - 1, W]
                c = f[z, y, x + 1, V] - f[z, y, x - 1, V] - f[z, y + 1, x, U] + f[z, y - 1, x, U]
                out[z, y, x, 0], out[z, y, x, 1], out[z, y, x, 2] = half * a, half * b, half * c
                out[z, y, x, 3] = half * math.sqrt(a * a + b * b + c * c)


@threaded_kernel
def _burn(
    f: np.ndarray,
    curl: np.ndarray,
    release: np.ndarray,
    ignition: np.ndarray,
    interior: np.ndarray,
    noise: np.ndarray,
    step: _Step,
) -> None:
    """Fuel release, combustion, cooling, and the forces that follow from them."""
    nz, ny, nx, _ = f.shape
    dt, height, one = step.dt, step.flame_cells, f32(1)
    texels = f32(34) / height
    cooling, heating = f32(math.exp(-_COOLING_RATE * dt)), f32(1 - math.exp(-_HEATING_RATE * dt))
    lag_decay, dilution = f32(math.exp(-_LAG_DECAY * dt)), f32(math.exp(-_SMOKE_DILUTION * dt))
    for plane in prange(nz):
        z = i64(plane)
        for y in range(ny):
            for x in range(nx):
                u, v, w = f[z, y, x, U], f[z, y, x, V], f[z, y, x, W]
                fuel, heat, soot = f[z, y, x, FUEL], f[z, y, x, TEMPERATURE], f[z, y, x, SOOT]
                inside = interior[z, y, x]
                f[z, y, x, LAG] = (
                    f[z, y, x, LAG] + (f32(DETAIL_RISE) * height - w) * dt
                ) * lag_decay
                if inside > 0 and (heat + soot > 0.002 or release[z, y, x] > 0):
                    a, b, c, gust = noise_at(
                        noise,
                        f32(x) * texels + step.noise_x,
                        f32(y) * texels + step.noise_y,
                        f32(z) * texels + step.noise_z,
                    )
                    if release[z, y, x] > 0 and ignition[z, y, x] <= step.spread:
                        patchy = smoothstep(-1.2, 0.6, gust)
                        fed = release[z, y, x] * (one - step.turbulence * (one - patchy))
                        fuel = max(fuel, fed)
                        w += step.puff * release[z, y, x] * height * dt
                        if step.outflow_x or step.outflow_y or step.outflow_z:
                            u += (step.outflow_x - u) * fed
                            v += (step.outflow_y - v) * fed
                            w += (step.outflow_z - w) * fed
                    burnt = min(fuel, step.burn_rate * dt * (fuel + f32(_BURN_FLOOR)))
                    fuel, soot = fuel - burnt, soot * dilution + burnt
                    # Burke and Schumann's profile: hottest where fuel and air meet in proportion.
                    lean = fuel * f32(1 / STOICHIOMETRIC_FUEL)
                    spent = soot / (soot + fuel + f32(1e-6))
                    flame = min(lean, one - f32(0.3) * fuel) * (one - f32(_RADIATIVE_LOSS) * spent)
                    heat = heat + (flame - heat) * heating if flame > heat else heat * cooling

                    stir = f32(_STIRRING) * step.turbulence * height * min(heat + soot, one) * dt
                    gx = curl[z, y, x + 1, 3] - curl[z, y, x - 1, 3]
                    gy = curl[z, y + 1, x, 3] - curl[z, y - 1, x, 3]
                    gz = curl[z + 1, y, x, 3] - curl[z - 1, y, x, 3]
                    spin = f32(_CONFINEMENT / 24) * step.turbulence * height * dt
                    spin /= math.sqrt(gx * gx + gy * gy + gz * gz) + f32(1e-3)
                    ox, oy, oz = curl[z, y, x, 0], curl[z, y, x, 1], curl[z, y, x, 2]
                    u += stir * a + spin * (gy * oz - gz * oy)
                    v += stir * b + spin * (gz * ox - gx * oz)
                    w += stir * c + spin * (gx * oy - gy * ox) + f32(_BUOYANCY) * height * heat * dt
                else:
                    fuel, heat, soot = f32(0), f32(0), f32(0)
                # Near the walls the flow returns to the wind and the fuel goes out.
                damping = clamp((one - inside) * f32(6) * dt, 0, 1)
                f[z, y, x, U] = u + (step.wind - u) * damping
                f[z, y, x, V] = v - v * damping
                f[z, y, x, W] = w - min(w, f32(0)) * damping
                f[z, y, x, FUEL] = fuel * inside
                f[z, y, x, TEMPERATURE], f[z, y, x, SOOT] = heat, soot
