"""Fuel sources, as clouds of points where fuel is released."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .spec import FlameSpec

GRAVITY = 9.81  # m/s^2

# Diameter of the pool that burns as tall, as a share of the source's width.
_POOL_DIAMETER = {"ring": 0.2, "line": 0.13, "patches": 0.42, "window": 0.7, "crib": 0.8}
_POINTS = 6000


@dataclass(frozen=True)
class Source:
    """Where fuel enters, and how tall it burns. Z is up and the origin is the fire's base."""

    points: np.ndarray  # (N, 3) metres
    diameter: float  # metres, of the pool that burns as tall
    flame_height: float  # metres
    outflow: tuple[float, float, float] = (0.0, 0.0, 0.0)  # in units of sqrt(g * flame_height)


def heskestad_height(diameter: float, intensity: float) -> float:
    """Mean flame height in metres: L/D = 3.7 Q*^(2/5) - 1.02."""
    return diameter * (3.7 * math.pow(intensity, 0.4) - 1.02)


def flame_height(spec: FlameSpec) -> float:
    """The height in metres that the fuel's burning time is set for."""
    return heskestad_height(_pool_diameter(spec), spec.intensity)


def _pool_diameter(spec: FlameSpec) -> float:
    return spec.size * _POOL_DIAMETER.get(spec.shape, 1.0)


def shaped_source(spec: FlameSpec) -> Source:
    """The source that `spec.shape` names."""
    rng = np.random.default_rng([spec.seed, 1])
    outflow = {"nozzle": (0.0, 0.0, 2.0), "window": (0.0, -0.5, 0.0), "ring": (0.0, 0.0, 0.6)}
    points = _unit_points(spec.shape, rng) * spec.size
    return Source(
        points, _pool_diameter(spec), flame_height(spec), outflow.get(spec.shape, (0.0, 0.0, 0.0))
    )


@dataclass(frozen=True)
class Surface:
    """A burning surface. It stands in for a spec's shape and size."""

    points: np.ndarray  # (N, 3) metres
    diameter: float  # of the pool that burns as tall

    @classmethod
    def of(cls, triangles: np.ndarray) -> "Surface":
        """From (N, 3, 3) triangle corners in metres."""
        rng = np.random.default_rng(0)
        edges = (triangles[:, 1:] - triangles[:, :1]).astype(np.float64)
        areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
        if not areas.sum() > 0:
            raise InputError("the mesh has no faces to burn.")
        chosen = triangles[rng.choice(len(areas), 2 * _POINTS, p=areas / areas.sum())]
        points = (rng.dirichlet(np.ones(3), len(chosen))[..., None] * chosen).sum(axis=1)
        # A long, thin surface burns only as tall as a pool of its width.
        width = np.sort(np.ptp(points, axis=0))[1]
        return cls(points, float(min(math.sqrt(4 * areas.sum() / math.pi), width)))

    def source(self, spec: FlameSpec) -> Source:
        return Source(self.points, self.diameter, heskestad_height(self.diameter, spec.intensity))


def _unit_points(shape: str, rng: np.random.Generator) -> np.ndarray:
    """Points of a source that is one unit wide."""
    u, v = rng.uniform(-0.5, 0.5, (2, _POINTS))
    radius, angle, flat = np.sqrt(u + 0.5) / 2, 2 * np.pi * v, np.zeros(_POINTS)
    disc = np.stack([radius * np.cos(angle), radius * np.sin(angle), flat], axis=1)
    match shape:
        case "ring":
            port = 2 * np.pi * np.floor(14 * v) / 14
            return np.stack([np.cos(port), np.sin(port), flat], axis=1) / 2
        case "line":
            bends = rng.uniform(0, 2 * np.pi, 3)
            front = 0.05 * np.sin(7 * u + bends[0]) + 0.02 * np.sin(19 * u + bends[1])
            depth = 0.06 * (1.1 + np.sin(23 * u + bends[2]))
            return np.stack([u, front + depth * v, flat], axis=1)
        case "crib":
            logs = 9
            log = rng.integers(logs, size=_POINTS)
            turn = 2 * np.pi * (np.arange(logs) + rng.random(logs)) / logs
            feet = np.stack([np.cos(turn), np.sin(turn), np.zeros(logs)], axis=1) / 2
            heads = rng.normal((0, 0, 0.3), 0.08, (logs, 3))
            along = u[:, None] + 0.5
            return feet[log] * (1 - along) + heads[log] * along + 0.04 * disc
        case "patches":
            count = int(rng.integers(4, 8))
            centres = rng.uniform((-0.38, -0.16, 0), (0.38, 0.16, 0.25), (count, 3))
            centres[:, 2] -= centres[:, 2].min()
            patch = rng.integers(count, size=_POINTS)
            return centres[patch] + disc * rng.uniform(0.14, 0.34, (count, 1))[patch]
        case "window":
            return np.stack([u, flat, (v + 0.5) * 0.6], axis=1)
        case "wick":
            rise = rng.random((_POINTS, 1))
            return disc * 1.1 * np.sqrt(rise) + rise * (0, 0, 1.1)
    return disc
