"""Lesions for a CT that has no mask: found by a threshold, or simulated."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hilum.ct.anatomy import fine_slice
from hilum.ct.volume import Volume
from hilum.errors import needs_extra

with needs_extra("ct"):
    from scipy import ndimage

_GROUND_GLASS = -700  # HU; aerated lung is near -850
_SOLID = -250  # HU; a vessel is denser, and so is consolidation, which must be 14 mm thick to count
_FLUID = 30  # HU
_VISIBLE = 0.1  # the share of the air that fluid has replaced, from which a voxel counts as lesion


def dense_regions(cells: Volume, lungs: Volume) -> Volume:
    """Lung above -700 HU, less the pleura's edge and what is as thin as a vessel. Both grids are coarse."""
    cube = np.ones((3, 3, 3), bool)
    inside = lungs.voxels > 0.5
    dense = ndimage.binary_erosion(inside) & (cells.voxels > _GROUND_GLASS)
    ground_glass = ndimage.binary_opening(dense & (cells.voxels < _SOLID), cube)
    consolidation = ndimage.binary_opening(dense, cube, iterations=3)
    return cells.holding(ndimage.binary_dilation(ground_glass | consolidation, mask=dense))


class Severity(NamedTuple):
    """Simulated lesions take up `share` of the lungs, with this `density` as a share of the greatest.

    `typical` is how strongly they favour the periphery and the bases of the lungs, as COVID-19 does.
    """

    share: float
    density: float = 1
    typical: float = 1

    @classmethod
    def draw(cls, seed: int) -> "Severity":
        """From a faint patch to nearly all of both lungs, which is the range of real films' masks."""
        extent, density, typical = np.random.default_rng([seed, 1]).uniform((0.15, 0.35, 0.3), (0.9, 1, 1))
        return cls(extent**2, density, typical)


def simulate(lungs: Volume, seed: int, severity: Severity) -> Volume:
    """The share of each cell's air that fluid replaces: up to 0.4 in ground glass, 0.95 in consolidation."""
    random = np.random.default_rng(seed)
    inside = lungs.voxels > 0.5
    cells = np.nonzero(inside)
    down, _, across = ((index - index.min()) / max(np.ptp(index), 1) for index in cells)

    def texture(mm: float) -> np.ndarray:
        noise = ndimage.gaussian_filter(random.standard_normal(inside.shape, np.float32), mm / lungs.spacing)
        return noise[inside] / noise[inside].std()

    place = 7 * np.abs(across - 0.5) - 5 * np.abs(down - 0.62)
    liability = severity.typical * place + 0.6 * texture(13) + 0.25 * texture(4)
    for side in (across < 0.5, across >= 0.5):
        liability[side] -= np.quantile(liability[side], 1 - severity.share * random.uniform(0.8, 1.2))
    core = np.quantile(liability[liability > 0], 0.6)
    ground_glass = np.clip(liability + 0.15, 0, 0.4) * (1 + 0.25 * texture(1.5))
    consolidation = np.clip(4 * (liability - core), 0, 0.95)
    fluid = np.zeros(inside.shape, np.float32)
    fluid[inside] = severity.density * np.maximum(ground_glass, consolidation).clip(0, 0.95)
    return lungs.holding(fluid)


def flood(ct: Volume, fluid: Volume) -> Iterator[np.ndarray]:
    """The CT's slices with that share of their air replaced by fluid, one at a time to spare memory."""
    for index, plane in enumerate(ct.voxels):
        added = fine_slice(fluid, ct, index) * (_FLUID - plane).clip(0, 1050)
        yield plane + np.rint(added).astype(plane.dtype)


def flooded_region(ct: Volume, fluid: Volume, own: Volume | None = None) -> Volume:
    """The mask, on the CT's grid, of the lesions that `flood` makes and of the CT's `own`."""
    if own is not None:
        fluid = fluid.holding(np.maximum(fluid.voxels, own.voxels * np.float32(2 * _VISIBLE)))
    mask = np.empty(ct.voxels.shape, bool)
    for index, plane in enumerate(mask):
        plane[:] = fine_slice(fluid, ct, index) > _VISIBLE
    return ct.holding(mask)
