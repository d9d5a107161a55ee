"""The pinhole camera that frames a fire."""

import math
from dataclasses import dataclass

import numpy as np

from .domain import Domain
from .spec import FlameSpec


@dataclass(frozen=True)
class View:
    """A camera in the fire's coordinates, in metres."""

    position: np.ndarray  # (3,)
    axes: np.ndarray  # (3, 3) rows: right, up, forward
    focal: float  # pixels
    size: tuple[int, int]  # width, height

    @classmethod
    def framing(cls, spec: FlameSpec, domain: Domain, size: tuple[int, int]) -> "View":
        """The closest view from the spec's direction that holds all that the domain can show."""
        azimuth, elevation = math.radians(spec.azimuth), math.radians(spec.elevation)
        right = np.array([math.cos(azimuth), math.sin(azimuth), 0])
        level = np.array([-right[1], right[0], 0])
        forward = level * math.cos(elevation) - (0, 0, math.sin(elevation))
        axes = np.array([right, np.cross(right, forward), forward])
        extent = (np.array(domain.cells) - 1) * domain.cell
        centre = domain.origin + extent / 2
        position = centre - forward * spec.distance * extent.max()
        corners = np.array(np.meshgrid(*[(-0.5, 0.5)] * 3)).reshape(3, -1).T * extent + centre
        seen = (corners - position) @ axes.T
        slopes = np.abs(seen[:, :2] / seen[:, 2:]).max(axis=0)
        return cls(position, axes, float((np.array(size) / 2 / slopes).min()), size)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Pixel positions (x, y from the top left corner) of (..., 3) points."""
        seen = (points - self.position) @ self.axes.T
        return np.array(self.size) / 2 + self.focal * seen[..., :2] / seen[..., 2:] * (1, -1)
