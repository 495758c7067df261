"""Voxels and where they lie in the patient."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

AIR = -1000
"""In Hounsfield units."""

NO_ORIENTATION = "does not record its orientation, so left cannot be told from right"
NOT_A_VOLUME = "is not a 3D volume with one value in each voxel"


def is_sheared(affine: np.ndarray) -> bool:
    """Whether the axes are not at right angles, as when the gantry was tilted."""
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return not np.allclose(directions.T @ directions, np.eye(3), atol=0.002)


def whole_units(plane: np.ndarray) -> np.ndarray:
    """Hounsfield units as int16, with air where there is no number."""
    if plane.dtype == np.int16:
        return plane
    return np.nan_to_num(plane.astype(np.float32), nan=AIR).clip(-30000, 30000).round().astype(np.int16)


@dataclass(frozen=True, eq=False)
class Volume:
    """A CT, or anything else on a grid whose axes run head to foot, front to back and right to left.

    Every vector in this package has that order and is in mm; it is DICOM's `(-z, y, x)`.
    `origin` is the centre of the first voxel. `series` says which series, and which acquisition, was taken
    from a folder of several, and `slice_file` is one of its DICOM files. `sheared` holds the shape and the
    affine that the voxels were stored with, if the gantry was tilted.
    """

    voxels: np.ndarray = field(repr=False)
    spacing: np.ndarray
    origin: np.ndarray
    series: str | None = None
    slice_file: Path | None = field(default=None, repr=False)
    sheared: tuple[tuple[int, ...], np.ndarray] | None = field(default=None, repr=False)

    @property
    def corners(self) -> np.ndarray:
        """The outer corners of the first voxel and of the last, as (2, 3)."""
        return self.origin + np.array([(0, 0, 0), self.voxels.shape]) * self.spacing - self.spacing / 2

    @property
    def millilitres(self) -> float:
        """The size of a mask."""
        return float(self.voxels.sum(dtype=np.float64) * self.spacing.prod() / 1000)

    def holding(self, voxels: np.ndarray) -> "Volume":
        """Other voxels on this grid."""
        return replace(self, voxels=voxels)

    def cropped(self, margin: int = 0) -> "Volume":
        """A view of the non-zero voxels' bounding box and `margin` voxels more; one voxel if all are zero."""
        axial = np.asarray(self.voxels.any(axis=0))
        used = [np.flatnonzero(line) for line in (self.voxels.any(axis=(1, 2)), axial.any(1), axial.any(0))]
        box = tuple(slice(max(i[0] - margin, 0), i[-1] + margin + 1) if len(i) else slice(0, 1) for i in used)
        origin = self.origin + self.spacing * [side.start for side in box]
        return replace(self, voxels=self.voxels[box], origin=origin)
