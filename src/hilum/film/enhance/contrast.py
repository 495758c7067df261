"""Enhancements of contrast, and the removal of burnt-in text."""

import cv2
import numpy as np

from hilum.film.enhance.scale import at_side, at_size_of, side, unit_range

_TEXT_BRIGHTNESS = 0.9  # of the film's range
_TEXT_CONTRAST = 0.25
_TEXT_STROKE = 1 / 40  # of the film's side
_LCE_SIDE, _LCE_SIGMA = 256, 16
_LCE_SPAN = 3  # standard deviations from the local mean to black, or to white
_LCE_FLOOR = 0.002  # the least standard deviation, of the film's range, so that flat areas stay flat
_EQUALISED_LEVELS = 4096


def remove_text(pixels: np.ndarray) -> np.ndarray:
    """Replace thin strokes that are nearly white, and much brighter than their surroundings, by those."""
    low, spread = pixels.min(), np.ptp(pixels)
    surroundings = cv2.morphologyEx(pixels, cv2.MORPH_OPEN, _square(side(pixels) * _TEXT_STROKE))
    text = (pixels > low + _TEXT_BRIGHTNESS * spread) & (pixels - surroundings > _TEXT_CONTRAST * spread)
    with_fringe = cv2.dilate(text.view(np.uint8), _square(side(pixels) * _TEXT_STROKE / 2))
    return np.where(with_fringe, surroundings, pixels)


def local_contrast(pixels: np.ndarray) -> np.ndarray:
    """Local contrast enhancement: (x - μ) / σ, with -3 to 3 spread over 0 to 1.

    μ and σ are the mean and standard deviation under a Gaussian of 16 pixels at 256 pixels a side.
    """

    def local_mean(image: np.ndarray) -> np.ndarray:
        return at_size_of(cv2.GaussianBlur(at_side(image, _LCE_SIDE), (0, 0), _LCE_SIGMA), image)

    centred = 2 * unit_range(pixels) - 1  # squares lose least to rounding near zero
    mean = local_mean(centred)
    deviation = np.sqrt(np.maximum(local_mean(centred**2) - mean**2, (2 * _LCE_FLOOR) ** 2))
    return ((centred - mean) / (2 * _LCE_SPAN * deviation) + 0.5).clip(0, 1)


def clahe(pixels: np.ndarray, *, clip_limit: float = 2.0, tiles: int = 8) -> np.ndarray:
    """Contrast-limited adaptive histogram equalisation, on 256 levels and `tiles` by `tiles` regions."""
    return cv2.createCLAHE(clip_limit, (tiles, tiles)).apply(_bytes(pixels)) / np.float32(255)


def unsharp(pixels: np.ndarray, *, amount: float = 1.0) -> np.ndarray:
    """Unsharp masking, x + amount (x - blur x), then histogram equalisation. The blur's σ is 2 at 512 px."""
    sharp = pixels + amount * (pixels - cv2.GaussianBlur(pixels, (0, 0), side(pixels) / 256))
    levels = np.rint(unit_range(sharp) * (_EQUALISED_LEVELS - 1)).astype(np.uint16)
    return unit_range(np.bincount(levels.ravel()).cumsum().astype(np.float32))[levels]


def pseudo_colour(pixels: np.ndarray) -> np.ndarray:
    """The JET colour map as RGB: air is blue and bone is red."""
    return cv2.applyColorMap(_bytes(pixels), cv2.COLORMAP_JET)[..., ::-1] / np.float32(255)


def _bytes(pixels: np.ndarray) -> np.ndarray:
    return np.rint(unit_range(pixels) * 255).astype(np.uint8)


def _square(length: float) -> np.ndarray:
    return np.ones((2 * max(round(length / 2), 1) + 1,) * 2, np.uint8)
