"""Bringing an image to a standard size, or to a standard range of levels."""

import math

import numpy as np

from hilum.geometry.frame import resize


def side(image: np.ndarray) -> float:
    """The side of the square that has the image's area."""
    return math.sqrt(image.shape[0] * image.shape[1])


def at_side(image: np.ndarray, length: float) -> np.ndarray:
    """The image resized, with its aspect, to the area of a square of that side."""
    factor = length / side(image)
    return resize(image, max(round(image.shape[1] * factor), 1), max(round(image.shape[0] * factor), 1))


def at_size_of(image: np.ndarray, other: np.ndarray) -> np.ndarray:
    return resize(image, other.shape[1], other.shape[0])


def unit_range(image: np.ndarray) -> np.ndarray:
    """The image spread over 0 to 1; zero if it is flat."""
    return (image - image.min()) / max(np.ptp(image), np.float32(1e-5))
