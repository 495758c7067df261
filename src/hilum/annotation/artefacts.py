"""Text, cables and devices on a film of 256 pixels a side, by their contrast with their background."""

import cv2
import numpy as np

_STROKE, _PRINT = (
    5,
    0.3,
)  # a letter's stroke is narrower than this, and this much brighter than its background
_DEVICE, _METAL = 41, 0.92  # a device is narrower than this, stands out as print does, and is this bright
_WIRE, _LONG = 3, 30  # a cable is narrower than this, and has so many pixels
_FAINT, _PLAIN = 2.2, 4  # times the lung's texture by which all of a cable stands out, and some of it
_SMOOTH = 0.015  # the texture of the smoothest lung
_SPECK = 6


def find_artefacts(pixels: np.ndarray, lungs: np.ndarray) -> np.ndarray:
    """Cables and devices are sought only over the lungs: elsewhere, the edges of bones look like them."""
    thin = _top_hat(pixels, _WIRE) * lungs
    texture = max(float(np.percentile(thin[lungs][::3], 80)), _SMOOTH)
    cables = _components_with(thin > _FAINT * texture, thin > _PLAIN * texture, _LONG)
    devices = lungs & (pixels > _METAL) & (_top_hat(pixels, _DEVICE) > _PRINT)
    white = devices | (_top_hat(pixels, _STROKE) > _PRINT)
    return cables | _components_with(white, white, _SPECK)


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
