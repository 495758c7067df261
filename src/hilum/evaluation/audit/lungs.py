"""Where the lungs are, and what a film shows away from them."""

import cv2
import numpy as np

from hilum.geometry import box_slices, resize

GRID = 16

_CELL = 12  # pixels along the side of a cell of the grid
_MARGIN = np.array([-0.02, -0.02, 0.02, 0.06])  # widest below, where opacity hides the lungs' edge
_ALWAYS = np.array([0.2, 0.25, 0.8, 0.7])


def lung_hull(mask: np.ndarray) -> np.ndarray | None:
    """The convex outline (n, 2) around both lungs and the heart between them; None for an empty mask."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    return ((cv2.convexHull(np.concatenate(contours))[:, 0] + 0.5) / mask.shape[::-1]).astype(np.float32)


def blanked_cells(hull: np.ndarray) -> np.ndarray:
    """The cells of the grid that may show lung. They are symmetric, because a mask can miss a white lung."""
    low, high = np.minimum(hull.min(axis=0), _ALWAYS[:2]), np.maximum(hull.max(axis=0), _ALWAYS[2:])
    cells = np.zeros((GRID, GRID), bool)
    cells[box_slices((np.concatenate([low, high]) + _MARGIN) * GRID)] = True
    return cells | cells[:, ::-1]


def surroundings(pixels: np.ndarray, hull: np.ndarray) -> np.ndarray:
    """The brightness, contrast and grain of each cell of the grid; NaN for those that are blanked.

    Each is taken from the cell's own pixels, so that nothing of the lungs reaches it.
    """
    side = GRID * _CELL
    cells = resize(pixels, side, side).reshape(GRID, _CELL, GRID, _CELL).swapaxes(1, 2)
    grain = np.abs(np.diff(np.diff(cells, axis=2), axis=3)).mean(axis=(2, 3))
    spreads = np.log(np.stack([cells.std(axis=(2, 3)), grain]) + 1e-3)
    return (
        np.where(blanked_cells(hull), np.nan, [cells.mean(axis=(2, 3)), *spreads]).ravel().astype(np.float32)
    )


def without_outline(features: np.ndarray) -> np.ndarray:
    """Standardise the films' `surroundings`, and give a blanked cell the mean of the films that show it.

    To a linear model such a cell then looks, on average, like any other, so the lungs' size tells it nothing.
    """
    shown = features[:, np.isfinite(features).sum(axis=0) >= 2]
    return np.nan_to_num((shown - np.nanmean(shown, axis=0)) / (np.nanstd(shown, axis=0) + 1e-3))
