"""Line integrals from a point source, by warping whole coronal planes.

Seen from the source, each coronal plane is the middle one, scaled and shifted. So the planes are added up
on the middle one, at the volume's own resolution, and one perspective warp carries the sum to the detector.
The cost grows with the voxels, and hardly with the pixels.
"""

import cv2
import numpy as np

from hilum.ct.pose import Beam
from hilum.ct.volume import Volume
from hilum.errors import HilumError

_BILINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_BLUR = 1 / 12 + 2 / 6  # the variance, in voxels squared, of a voxel's width and of two interpolations
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_PLANE = [2, 0]  # a coronal plane's axes in OpenCV's order: right to left, head to foot


def line_integrals(volume: Volume, beam: Beam, *, extend: bool = False) -> np.ndarray:
    """∫ voxel · ds in mm along the ray to each pixel, as float32 `(row, column)`. Of a mask, its depth.

    Beyond the volume there is nothing or, with `extend`, its outermost voxels again.
    """
    source = (beam.source - volume.origin) / volume.spacing  # from here on, lengths are in voxels
    rays = beam.rays / volume.spacing[:, None]
    planes = volume.voxels.shape[1]
    reach = (planes - 1) / 2 - source[1]
    if abs(reach) <= planes / 2:
        raise HilumError("the X-ray source lies within the volume; move it further away")
    scales = (np.arange(planes) - source[1]) / reach
    # A homography from the detector to the middle plane, measured from the source's foot on that plane.
    to_middle = np.vstack([reach * rays[_PLANE], rays[1]])

    first, last = _seen_by_detector(to_middle, beam)
    if not extend:
        edges = np.array([(-1, -1, -1), volume.voxels.shape])[:, _PLANE] - source[_PLANE]
        shadow = edges / scales[[0, -1], None, None]
        first, last = np.maximum(first, shadow.min(axis=(0, 1))), np.minimum(last, shadow.max(axis=(0, 1)))
    if (last <= first).any():
        return np.zeros((beam.height, beam.width), np.float32)
    first = np.floor(first + source[_PLANE]) - source[_PLANE] - 1  # on the voxels' centres, which blurs least
    across, down = (np.arange(start, end + 2) for start, end in zip(first, last, strict=True))

    total = np.zeros((len(down), len(across)), np.float32)
    _add_planes(total, volume.voxels, scales, source[_PLANE] + scales[:, None] * first, extend)
    down_mm, plane_mm, across_mm = volume.spacing
    total *= np.sqrt(plane_mm**2 + ((across * across_mm) ** 2 + (down[:, None] * down_mm) ** 2) / reach**2)
    to_middle[:2] -= np.outer(first, to_middle[2])
    return cv2.warpPerspective(_unblur(total), to_middle, (beam.width, beam.height), flags=_BILINEAR)


def _unblur(image: np.ndarray) -> np.ndarray:
    """Undo the blur of sampling, but take no value past its neighbours', lest edges ring."""
    kernel = np.array([-_BLUR / 2, 1 + _BLUR, -_BLUR / 2])
    sharp = cv2.sepFilter2D(image, -1, kernel, kernel)
    return sharp.clip(cv2.erode(image, _NEIGHBOURS), cv2.dilate(image, _NEIGHBOURS))


def _seen_by_detector(to_middle: np.ndarray, beam: Beam) -> tuple[np.ndarray, np.ndarray]:
    corners = to_middle @ np.array([(0, beam.width) * 2, (0, 0, beam.height, beam.height), (1, 1, 1, 1)])
    points = corners[:2] / corners[2]
    return points.min(axis=1), points.max(axis=1)


def _add_planes(
    total: np.ndarray, voxels: np.ndarray, scales: np.ndarray, shifts: np.ndarray, extend: bool
) -> None:
    border = cv2.BORDER_REPLICATE if extend else cv2.BORDER_CONSTANT
    warps = np.concatenate([scales[:, None, None] * np.eye(2), shifts[:, :, None]], axis=2)
    warped = np.empty_like(total)
    for plane, warp in zip(voxels.swapaxes(0, 1), warps, strict=True):
        cv2.warpAffine(
            plane.astype(np.float32, copy=False), warp, total.shape[::-1], warped, _BILINEAR, border
        )
        total += warped
