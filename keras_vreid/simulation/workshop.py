"""Assembles solids and flat drawings into one textured model.

Windows, lights and lettering are drawn on five views of the vehicle, as on a blueprint. Each face
takes the view that it looks towards, so details follow any body shape and never hide each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.simulation.mesh import Floats, Mesh, unit

# Red, green, blue and gloss, each from 0 to 255.
Material = tuple[int, ...]

# The axes that run across and up each view.
_VIEWS = {"rear": (1, 2), "front": (1, 2), "right": (0, 2), "left": (0, 2), "top": (0, 1)}
_GROUPS = {"sides": ("right", "left"), "ends": ("rear", "front")}
_WIDTH, _HEIGHT, _SWATCH = 256, 128, 4


@dataclass(frozen=True)
class Model:
    """A vehicle centred on the origin. `texels` places each face's corners in `texture`."""

    mesh: Mesh
    texels: Floats
    texture: NDArray[np.uint8]


class Workshop:
    """Collects a vehicle whose rear is at x = 0, and which is `paint` wherever nothing is drawn."""

    def __init__(self, length: float, width: float, height: float, paint: Material) -> None:
        self.length, self.half_width, self.height, self.paint = length, width / 2, height, paint
        self._low = np.array([0, -width / 2, 0]) - 0.1
        self._size = np.array([length, width, height]) + 0.25
        self._texture = np.empty((len(_VIEWS) * _HEIGHT + _SWATCH, _WIDTH, 4), np.uint8)
        self._texture.view(np.uint32)[:] = np.array(paint, np.uint8).view(np.uint32)
        self._parts: list[tuple[Mesh, Material | None]] = []

    def add(self, mesh: Mesh, material: Material | None = None) -> None:
        """Adds a solid in one material or, without one, showing the drawings."""
        self._parts.append((mesh, material))

    def polygon(self, views: str, corners: ArrayLike, material: Material) -> None:
        """Draws on a view, or on both "sides" or both "ends". Corners are in metres."""
        for view in _GROUPS.get(views, (views,)):
            outline = np.rint(16 * self._texels(view, corners)).astype(np.int32)
            cv2.fillPoly(self._texture, [outline], material, cv2.LINE_AA, shift=4)

    def patch(self, views: str, box: Sequence[float], material: Material, cut: float = 0) -> None:
        """Draws the rectangle (from, to, bottom, top), with `cut` metres off its corners."""
        (left, right), (low, high) = sorted(box[:2]), box[2:]
        lower = [(left, low + cut), (left + cut, low), (right - cut, low), (right, low + cut)]
        self.polygon(views, lower + [(x, low + high - y) for x, y in lower[::-1]], material)

    def pair(self, views: str, box: Sequence[float], material: Material, cut: float = 0) -> None:
        """Draws a patch on an end, and its mirror image."""
        self.patch(views, box, material, cut)
        self.patch(views, (-box[0], -box[1], *box[2:]), material, cut)

    def disc(self, x: float, z: float, radii: ArrayLike, material: Material) -> None:
        """Draws a circle on both sides or, with several radii in turn, a star."""
        radii = np.resize(radii, 30)
        angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
        outline = np.column_stack([x + radii * np.cos(angles), z + radii * np.sin(angles)])
        self.polygon("sides", outline, material)

    def write(self, views: str, box: Sequence[float], text: str, material: Material) -> None:
        """Stretches `text` over the rectangle (from, to, bottom, top)."""
        ink = np.zeros((40, 32 * len(text)), np.uint8)
        cv2.putText(ink, text, (2, 30), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
        x, y, width, height = cv2.boundingRect(ink)
        letters = ink[y : y + height, x : x + width][::-1]
        for view in _GROUPS.get(views, (views,)):
            (left, low), (right, high) = self._texels(view, [box[::2], box[1::2]]).astype(int) + 1
            area = self._texture[low:high, left:right]
            readable = letters[:, ::-1] if view in ("rear", "left") else letters
            cover = cv2.resize(readable, area.shape[1::-1], interpolation=cv2.INTER_AREA) / 255
            area[:] = area + cover[..., None] * (np.array(material) - area)

    def finish(self) -> Model:
        """Returns the parts as one model."""
        meshes = [mesh for mesh, _ in self._parts]
        starts = np.cumsum([0] + [len(mesh.points) for mesh in meshes])
        points = np.concatenate([mesh.points for mesh in meshes])
        normals = unit(np.concatenate([mesh.normals for mesh in meshes]))
        faces = np.concatenate([mesh.faces + starts[i] for i, mesh in enumerate(meshes)])
        first, second, third = points[faces.T]
        x, y, z = np.cross(second - first, third - first).T
        # The top counts for little, so that a raked windscreen still takes the front view.
        facing = np.argmax([-x, x, -0.8 * y, 0.8 * y, 0.3 * z], axis=0)
        places = np.array([self._texels(view, points[:, axes]) for view, axes in _VIEWS.items()])
        texels = places[facing[:, None], faces]
        end = 0
        for index, (mesh, material) in enumerate(self._parts):
            start, end = end, end + len(mesh.faces)
            if material is not None:
                self._texture[-_SWATCH:, index * _SWATCH : (index + 1) * _SWATCH] = material
                texels[start:end] = ((index + 0.5) * _SWATCH, len(self._texture) - _SWATCH / 2)
        points[:, 0] -= self.length / 2
        return Model(Mesh(points, normals, faces), texels, self._texture)

    def _texels(self, view: str, places: ArrayLike) -> Floats:
        axes = list(_VIEWS[view])
        share = ((np.asarray(places) - self._low[axes]) / self._size[axes]).clip(0.01, 0.98)
        return share * (_WIDTH, _HEIGHT) + (0, list(_VIEWS).index(view) * _HEIGHT)
