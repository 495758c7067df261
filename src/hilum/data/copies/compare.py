"""Whether two films are one exposure: keypoints lay one on the other, and then fine detail must agree.

Keypoints alone would not do. They also align two films of one patient, and two films with the same caption.
"""

import cv2
import numpy as np

from hilum.data.copies.fingerprint import SIZE, VARIANTS, Fingerprint, equalised

_MIN_KEYPOINTS = 14
_TILE = 16
_MIN_TILES = 20  # of 144; captions and markers on a blank film fill fewer
_FLAT = 0.02  # a tile with less detail than this, in grey levels squared, shows only rounding


def likeness(first: Fingerprint, second: Fingerprint) -> float:
    """The median correlation of fine detail over the tiles that the films share; 0 if they do not align."""
    warp = _align(first, second)
    return 0.0 if warp is None else _agreement(first.thumbnail, second.thumbnail, warp)


def has_detail(film: Fingerprint) -> bool:
    """False for a blank film, even one with a caption: nothing tells it from another."""
    return len(film.points) >= _MIN_KEYPOINTS and _detailed(film.thumbnail).sum() >= _MIN_TILES


def _align(first: Fingerprint, second: Fingerprint) -> np.ndarray | None:
    """The affine map from the first thumbnail to the second."""
    variants = (first.descriptors * VARIANTS[:, None]).astype(np.float32)
    tables = variants @ second.descriptors.T.astype(np.float32)
    alike = tables[(tables.max(axis=2) ** 8).sum(axis=1).argmax()]  # the power favours close matches
    nearest = alike.argmax(axis=1)
    mutual = np.flatnonzero(alike.argmax(axis=0)[nearest] == np.arange(len(nearest)))
    if len(mutual) < _MIN_KEYPOINTS:
        return None
    here, there = first.points[mutual].astype(np.float32), second.points[nearest[mutual]].astype(np.float32)
    warp, inliers = cv2.estimateAffine2D(here, there, ransacReprojThreshold=2.0, maxIters=300)
    return None if warp is None or inliers.sum() < _MIN_KEYPOINTS else warp


def _agreement(first: np.ndarray, second: np.ndarray, warp: np.ndarray) -> float:
    def moved(image: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image.astype(np.float32), warp, (SIZE, SIZE), flags=flags, borderMode=border)

    shared = _detailed(first) & _detailed(moved(second, cv2.BORDER_CONSTANT))
    if shared.sum() < _MIN_TILES:
        return 0.0
    a, b = _even(_detail(equalised(first))), _even(_detail(moved(equalised(second))))
    correlation = _tiles(a * b) / np.sqrt(_tiles(a * a) * _tiles(b * b) + 1e-9)
    return abs(float(np.median(correlation[shared])))


def _detailed(thumbnail: np.ndarray) -> np.ndarray:
    """The tiles that are neither flat nor clipped to black or white."""
    clipped = ((thumbnail < 3) | (thumbnail > 252)).astype(np.float32)
    return (_tiles(clipped) < 0.05) & (_tiles(_detail(thumbnail.astype(np.float32)) ** 2) > _FLAT)


def _detail(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (7, 7), 1.0) - cv2.GaussianBlur(image, (11, 11), 2.0)


def _even(detail: np.ndarray) -> np.ndarray:
    """Even out local contrast, so that the bones' edges, which a patient keeps, do not drown the rest."""
    return detail / np.sqrt(cv2.blur(detail**2, (7, 7)) + 0.5)


def _tiles(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (SIZE // _TILE, SIZE // _TILE), interpolation=cv2.INTER_AREA)
