"""Text, cables and devices on a film of 256 pixels a side, by how they stand out from their ground."""

import cv2
import numpy as np

_STROKE, _PRINT = 5, 0.3  # a letter's stroke is narrower than this, and this much brighter than its ground
_DEVICE, _METAL = 41, 0.92  # a device is narrower than this, stands out as print does, and is this bright
_WIRE, _LONG = 3, 30  # a cable is narrower than this, and has so many pixels
_FAINT, _PLAIN = 2.2, 4  # times the lung's texture by which all of a cable stands out, and some of it
_SMOOTH = 0.015  # the least texture
_SPECK = 6


def find_artefacts(pixels: np.ndarray, lungs: np.ndarray) -> np.ndarray:
    """Cables and devices are sought only over the lungs: elsewhere, the edges of bones look like them."""
    thin = _standing_out(pixels, _WIRE) * lungs
    texture = max(float(np.percentile(thin[lungs][::3], 80)), _SMOOTH)
    cables = _pieces_with(thin > _FAINT * texture, thin > _PLAIN * texture, _LONG)
    devices = lungs & (pixels > _METAL) & (_standing_out(pixels, _DEVICE) > _PRINT)
    white = devices | (_standing_out(pixels, _STROKE) > _PRINT)
    return cables | _pieces_with(white, white, _SPECK)


def _standing_out(pixels: np.ndarray, width: int) -> np.ndarray:
    return cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, np.ones((width, width), np.uint8))


def _pieces_with(mask: np.ndarray, seeds: np.ndarray, least: int) -> np.ndarray:
    """The pieces of a mask that hold a few of the seeds, which lie in it, and have `least` pixels."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    own = labels[mask]
    good = (np.bincount(own, minlength=count) >= least) & (np.bincount(labels[seeds], minlength=count) >= 3)
    kept = np.zeros_like(mask)
    kept[mask] = good[own]
    return kept
