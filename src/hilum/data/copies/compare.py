"""Whether two films are one exposure: keypoints lay one on the other, and then fine detail must agree."""

import cv2
import numpy as np

from hilum.data.copies.fingerprint import SIZE, Fingerprint, equalised

_MIN_KEYPOINTS = 8
_TILE = 16
_MIN_TILES = 30


def likeness(first: Fingerprint, second: Fingerprint) -> float:
    """The median correlation of fine detail over the tiles that the films share; 0 if they do not align."""
    warp = _align(first, second)
    return 0.0 if warp is None else _agreement(first.thumbnail, second.thumbnail, warp)


def _align(first: Fingerprint, second: Fingerprint) -> np.ndarray | None:
    """The affine map from the first thumbnail to the second."""
    alike = first.descriptors.astype(np.float32) @ second.descriptors.astype(np.float32).T
    nearest = alike.argmax(axis=1)
    mutual = np.flatnonzero(alike.argmax(axis=0)[nearest] == np.arange(len(nearest)))
    if len(mutual) < _MIN_KEYPOINTS:
        return None
    here, there = first.points[mutual].astype(np.float32), second.points[nearest[mutual]].astype(np.float32)
    warp, inliers = cv2.estimateAffine2D(here, there, ransacReprojThreshold=2.0, maxIters=200)
    return None if warp is None or inliers.sum() < _MIN_KEYPOINTS else warp


def _agreement(first: np.ndarray, second: np.ndarray, warp: np.ndarray) -> float:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(equalised(second), warp, (SIZE, SIZE), flags=flags, borderValue=np.nan)
    a, b = _detail(equalised(first)), _detail(moved)
    energy = np.sqrt(_tiles(a * a) * _tiles(b * b))
    shared = energy > 0.05
    return float(np.median(_tiles(a * b)[shared] / energy[shared])) if shared.sum() >= _MIN_TILES else 0.0


def _detail(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (7, 7), 1.0) - cv2.GaussianBlur(image, (11, 11), 2.0)


def _tiles(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (SIZE // _TILE, SIZE // _TILE), interpolation=cv2.INTER_AREA)
