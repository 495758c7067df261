"""From decoded samples, of any depth, colour and orientation, to a film's pixels."""

import cv2
import numpy as np

ORIENTATION = 0x0112
"""The tag, in EXIF and TIFF, that says how to turn and mirror the stored image."""

_TRANSPOSED = (5, 6, 7, 8)
_ROWS_REVERSED = (3, 4, 7, 8)
_COLUMNS_REVERSED = (2, 3, 6, 7)


def upright_size(width: int, height: int, orientation: int | None) -> tuple[int, int]:
    return (height, width) if orientation in _TRANSPOSED else (width, height)


def upright(pixels: np.ndarray, orientation: int | None) -> np.ndarray:
    if orientation in _TRANSPOSED:
        pixels = cv2.transpose(pixels) if pixels.dtype == np.float32 else pixels.swapaxes(0, 1)
    down = -1 if orientation in _ROWS_REVERSED else 1
    across = -1 if orientation in _COLUMNS_REVERSED else 1
    return np.ascontiguousarray(pixels[::down, ::across])


def grey(samples: np.ndarray) -> np.ndarray:
    """Float32 grey, 0 to 1, from grey or RGB samples. Alpha, a further channel, is laid over black."""
    if samples.ndim == 2:
        return _scaled(samples)
    channels = samples.shape[2]
    first = samples[..., 0]
    if channels < 3 or all(np.array_equal(first, samples[..., channel]) for channel in (1, 2)):
        pixels = _scaled(first)
    else:
        pixels = cv2.cvtColor(_scaled(samples[..., :3]), cv2.COLOR_RGB2GRAY).clip(0, 1)
    if channels in (2, 4) and np.ptp(samples[..., -1]):  # a constant alpha is often unused, and zero
        pixels *= _scaled(samples[..., -1])
    return pixels


def finite(values: np.ndarray) -> np.ndarray:
    """Floats with the lowest value in place of each that is infinite or not a number."""
    known = np.isfinite(values)
    return values if known.all() else np.where(known, values, values[known].min())


def _scaled(samples: np.ndarray) -> np.ndarray:
    """Unsigned integers over the range of the bits in use, so 12 bits in 16 fill 0 to 1."""
    if samples.dtype.kind in "ub":
        bits = 1 if samples.dtype == bool else max(int(samples.max()).bit_length(), 8)
        return np.divide(samples, 2**bits - 1, dtype=np.float32)
    values = finite(samples).astype(np.float64)
    values -= min(values.min(), 0)
    return (values / max(values.max(), 1)).astype(np.float32)
