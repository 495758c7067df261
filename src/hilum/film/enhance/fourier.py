"""Preparing an image for filtering by Fourier transform."""

import cv2
import numpy as np


def padded(image: np.ndarray, margin: int) -> tuple[np.ndarray, tuple[slice, ...]]:
    """The image reflected by at least `margin` to a size that transforms quickly, and its place there."""
    extras = [cv2.getOptimalDFTSize(length + 2 * margin) - length for length in image.shape]
    inside = tuple(
        slice(extra // 2, extra // 2 + length) for extra, length in zip(extras, image.shape, strict=True)
    )
    return np.pad(image, [(extra // 2, extra - extra // 2) for extra in extras], "symmetric"), inside
