"""Text, cables and devices on a film of 256 pixels a side, by their contrast with their background."""

import cv2
import numpy as np

_TEXT_WIDTH, _DEVICE_WIDTH, _CABLE_WIDTH = 5, 41, 3  # each is narrower than this, in pixels
_MIN_CONTRAST = 0.3  # how much brighter than their background text and devices are
_DEVICE_BRIGHTNESS = 0.92
_CABLE_LOW, _CABLE_HIGH = 2.2, 4  # hysteresis thresholds, as multiples of the lung's texture
_MIN_TEXTURE = 0.015
_MIN_PIXELS, _MIN_CABLE_PIXELS = 6, 30


def find_artefacts(pixels: np.ndarray, lungs: np.ndarray) -> np.ndarray:
    """Cables and devices are sought only over the lungs: elsewhere, the edges of bones look like them."""
    thin = _top_hat(pixels, _CABLE_WIDTH) * lungs
    texture = max(float(np.percentile(thin[lungs][::3], 80)), _MIN_TEXTURE)
    cables = _components_with(thin > _CABLE_LOW * texture, thin > _CABLE_HIGH * texture, _MIN_CABLE_PIXELS)
    devices = lungs & (pixels > _DEVICE_BRIGHTNESS) & (_top_hat(pixels, _DEVICE_WIDTH) > _MIN_CONTRAST)
    white = devices | (_top_hat(pixels, _TEXT_WIDTH) > _MIN_CONTRAST)
    return cables | _components_with(white, white, _MIN_PIXELS)


def _top_hat(pixels: np.ndarray, width: int) -> np.ndarray:
    return cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, np.ones((width, width), np.uint8))


def _components_with(mask: np.ndarray, seeds: np.ndarray, min_pixels: int) -> np.ndarray:
    """The connected components that have `min_pixels` and hold a few of the seeds, which lie in the mask."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    own = labels[mask]
    good = (np.bincount(own, minlength=count) >= min_pixels) & (
        np.bincount(labels[seeds], minlength=count) >= 3
    )
    kept = np.zeros_like(mask)
    kept[mask] = good[own]
    return kept
