"""Boolean masks."""

import cv2
import numpy as np


def pieces(mask: np.ndarray, least: float = 1) -> list[np.ndarray]:
    """The connected pieces of a mask that have at least `least` pixels, largest first."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    return [labels == index + 1 for index in np.argsort(-areas, kind="stable") if areas[index] >= least]


def bounds(mask: np.ndarray) -> np.ndarray:
    """The smallest box that holds a mask."""
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([x, y, x + width, y + height], float)
