"""The attenuation map of ELEA, by the contextual regularisation of Meng et al. (2013)."""

from functools import lru_cache

import cv2
import numpy as np

from hilum.film.enhance.fourier import padded

FIDELITY = 2.0
SIGMA = 0.5
_PENALTIES = [(2 * 2**0.5) ** step for step in range(6)]  # from 1, while under 256
_MARGIN = 12


def _kirsch() -> np.ndarray:
    kernels = np.zeros((8, 9), np.float32)
    for turn in range(8):
        kernels[turn, [0, 1, 2, 5, 8, 7, 6, 3]] = np.roll([5, 5, 5, -3, -3, -3, -3, -3], turn) / 120**0.5
    return kernels.reshape(8, 3, 3)


KIRSCH = _kirsch()


def regularise(estimate: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """The t that minimises (λ/2)‖t - estimate‖² + Σ‖W ∘ (D * t)‖₁, by half-quadratic splitting.

    D are the Kirsch kernels and W = exp(-(D * guide)² / 2σ²), so t is smooth except at the guide's edges.
    """
    first, inside = padded(estimate, _MARGIN)
    guide, _ = padded(guide, _MARGIN)
    weights = [np.exp(_filtered(guide, kernel) ** 2 / np.float32(-2 * SIGMA**2)) for kernel in KIRSCH]
    t = first
    for penalty in _PENALTIES:
        # The sum is taken before the transform, which is linear: two transforms a round, in place of nine.
        total = FIDELITY / penalty * first
        for kernel, weight in zip(KIRSCH, weights, strict=True):
            slope, limit = _filtered(t, kernel), weight / penalty
            total += _filtered(slope - np.maximum(np.minimum(slope, limit), -limit), kernel[::-1, ::-1])
        t = np.fft.irfft2(np.fft.rfft2(total) / (FIDELITY / penalty + _gain(t.shape)), t.shape)
    return t[inside]


def _filtered(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.filter2D(image, -1, kernel)


@lru_cache(maxsize=2)
def _gain(shape: tuple[int, int]) -> np.ndarray:
    """Σ|D̂|²."""
    return (np.abs(np.fft.rfft2(KIRSCH, shape)) ** 2).sum(axis=0)
