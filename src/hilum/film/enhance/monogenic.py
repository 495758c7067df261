"""The monogenic signal, in the bands of α-scale-space derivative (ASSD) filters."""

from functools import lru_cache

import cv2
import numpy as np

_WAVELENGTHS = (25, 75)  # the centres of the bands, in pixels
_ALPHA, _ORDER = 0.2, 1.838
_MARGIN = 96


def monogenic(image: np.ndarray) -> np.ndarray:
    """Responses `(band, 3, row, column)`: the even one, and the two odd ones of its Riesz transform."""
    extended, inside = _padded(image - image.mean())
    spectrum = np.fft.rfft2(extended)
    return np.array(
        [
            [np.fft.irfft2(spectrum * each, extended.shape)[inside] for each in band]
            for band in _filters(extended.shape)
        ]
    )


def _padded(image: np.ndarray) -> tuple[np.ndarray, tuple[slice, ...]]:
    """The image reflected outwards to a size that transforms quickly, and its place there."""
    extras = [cv2.getOptimalDFTSize(length + 2 * _MARGIN) - length for length in image.shape]
    inside = tuple(
        slice(extra // 2, extra // 2 + length) for extra, length in zip(extras, image.shape, strict=True)
    )
    return np.pad(image, [(extra // 2, extra - extra // 2) for extra in extras], "symmetric"), inside


@lru_cache(maxsize=2)
def _filters(shape: tuple[int, int]) -> np.ndarray:
    """B(r) = x^a exp(-(a / 2α)(x^2α - 1)) / (1 + (r / 0.4)^20), where x = r λ and r is in cycles a pixel."""
    v, u = np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])[None]
    r = np.hypot(u, v)
    x = np.multiply.outer(_WAVELENGTHS, r)
    bands = x**_ORDER * np.exp(-_ORDER / (2 * _ALPHA) * (x ** (2 * _ALPHA) - 1)) / (1 + (r / 0.4) ** 20)
    r[0, 0] = 1
    return np.stack([bands, bands * 1j * u / r, bands * 1j * v / r], axis=1).astype(np.complex64)
