"""Smooth closed solids. Units are metres: x points forward, y left and z up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Mesh:
    """Points with their normals, and triangles that run anticlockwise as seen from outside."""

    points: Floats
    normals: Floats
    faces: NDArray[np.intp]

    def moved(self, offset: ArrayLike, matrix: Floats) -> "Mesh":
        """Returns the solid turned or stretched by `matrix`, which must not mirror, and shifted."""
        points = self.points @ matrix.T + np.asarray(offset)
        return Mesh(points, self.normals @ np.linalg.inv(matrix), self.faces)


def unit(vectors: Floats) -> Floats:
    """Returns the vectors along the last axis scaled to length one."""
    return vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True) + 1e-24)


def loft(
    levels: Sequence[Sequence[float]], roundness: float, sides: int = 24, crown: float = 0.0
) -> Mesh:
    """Skins a stack of outlines, each (z, rear x, front x, half width), from the bottom up.

    An outline is a rectangle at `roundness` 0 and an ellipse at 1. `crown` domes the top.
    """
    z, rear, front, half_width = np.array([levels[0]] * 2 + [*levels] + [levels[-1]] * 2).T
    z[-2:] += (0.3 * crown, crown)
    # The two extra outlines at each end shrink to a point, which closes the solid.
    shrink = np.array([0, 0.9, *[1] * len(levels), 0.9, 0])
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    circle = np.array([np.cos(angles), np.sin(angles)])
    x, y = np.sign(circle) * np.abs(circle) ** roundness
    rings = np.empty((len(z), sides, 3))
    rings[..., 0] = (rear + front)[:, None] / 2 + np.outer(shrink * (front - rear) / 2, x / x.max())
    rings[..., 1] = np.outer(shrink * half_width, y / y.max())
    rings[..., 2] = z[:, None]
    normals = np.cross(np.roll(rings, -1, 1) - np.roll(rings, 1, 1), np.gradient(rings, axis=0))
    normals[0], normals[-1] = (0, 0, -1), (0, 0, 1)
    return Mesh(rings.reshape(-1, 3), normals.reshape(-1, 3), _faces(len(z), sides))


def block(centre: ArrayLike, size: Sequence[float]) -> Mesh:
    """Returns a box with softened edges."""
    return _prism(0.12, 8).moved(centre, np.diag(size))


def ball(centre: ArrayLike, size: Sequence[float]) -> Mesh:
    """Returns an ellipsoid that fills a box of `size`."""
    return _sphere().moved(centre, np.diag(size))


def rod(start: ArrayLike, end: ArrayLike, radius: float, sides: int = 8) -> Mesh:
    """Returns a cylinder between two points."""
    axis = np.subtract(end, start)
    # The reference direction is oblique, so that no rod in a vehicle is parallel to it.
    first = unit(np.cross(axis, (0.31, 0.57, 0.13)))
    second = np.cross(unit(axis), first)
    matrix = np.array([2 * radius * first, 2 * radius * second, axis]).T
    return _prism(1.0, sides).moved(np.add(start, end) / 2, matrix)


@cache
def _prism(roundness: float, sides: int) -> Mesh:
    return loft([(-0.5, -0.5, 0.5, 0.5), (0.5, -0.5, 0.5, 0.5)], roundness, sides)


@cache
def _sphere() -> Mesh:
    heights = np.sin(np.linspace(-1.25, 1.25, 5)) / 2
    radii = np.sqrt(0.25 - heights**2)
    return loft([(z, -r, r, r) for z, r in zip(heights, radii, strict=True)], 1.0, 10, 0.02)


@cache
def _faces(rings: int, sides: int) -> NDArray[np.intp]:
    here = np.arange((rings - 1) * sides).reshape(-1, sides)
    ahead = np.roll(here, -1, axis=1)
    corners = [here, ahead, ahead + sides, here, ahead + sides, here + sides]
    return np.stack(corners, axis=-1).reshape(-1, 3)
