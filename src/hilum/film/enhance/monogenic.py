"""The monogenic signal, in the bands of α-scale-space derivative (ASSD) filters."""

from functools import lru_cache

import numpy as np

from hilum.film.enhance.fourier import padded

WAVELENGTHS = (25, 75)
"""The centres of the bands, in pixels."""

_ALPHA, _ORDER = 0.2, 1.838
_MARGIN = 96


def monogenic(image: np.ndarray) -> np.ndarray:
    """Responses `(band, 3, row, column)`: the even one, and the two odd ones of its Riesz transform."""
    extended, inside = padded(image - image.mean(), _MARGIN)
    spectrum = np.fft.rfft2(extended)
    return np.array(
        [
            [np.fft.irfft2(spectrum * each, extended.shape)[inside] for each in band]
            for band in _filters(extended.shape)
        ]
    )


@lru_cache(maxsize=2)
def _filters(shape: tuple[int, int]) -> np.ndarray:
    """B(r) = x^a exp(-(a / 2α)(x^2α - 1)) / (1 + (r / 0.4)^20), where x = r λ and r is in cycles a pixel."""
    v, u = np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])[None]
    r = np.hypot(u, v)
    x = np.multiply.outer(WAVELENGTHS, r)
    bands = x**_ORDER * np.exp(-_ORDER / (2 * _ALPHA) * (x ** (2 * _ALPHA) - 1)) / (1 + (r / 0.4) ** 20)
    r[0, 0] = 1
    return np.stack([bands, bands * 1j * u / r, bands * 1j * v / r], axis=1).astype(np.complex64)
