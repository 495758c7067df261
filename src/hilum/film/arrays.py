"""From an array or a tensor, of any type, range and layout, to a film's pixels."""

from typing import Any

import numpy as np

from hilum.film.film import FilmError, UnclearInputError, check_size
from hilum.film.formats.samples import finite, grey

_MOST_CHANNELS = 4
_PROBES = 96  # rows and columns on which channels are compared
_ONE_PICTURE = 0.7  # the least correlation of the edges in the colours of one picture
_LAYOUTS = "(row, column), (row, column, channel) or (channel, row, column)"


def as_array(array: Any) -> np.ndarray:
    """A NumPy array that may share its memory. A tensor is known by its methods, so torch is not imported."""
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        if array.is_floating_point() and array.element_size() < 4:  # NumPy has no bfloat16
            array = array.float()
    return np.asarray(array)


def channels_last(array: np.ndarray) -> np.ndarray:
    """One film's samples as `(row, column)` or `(row, column, channel)`. Raises `UnclearInputError`."""
    if array.dtype.kind == "b":
        raise UnclearInputError("the array holds booleans, as a mask does; pass the film's grey values")
    if array.dtype.kind not in "iuf":
        raise UnclearInputError(f"the array holds values of type {array.dtype}; pass integers or floats")
    samples, is_batch = array.squeeze(), array.ndim > 3 and len(array) > 1
    if not is_batch and samples.ndim == 2 and min(samples.shape) > _MOST_CHANNELS:
        return samples
    if not is_batch and samples.ndim == 3 and sorted(samples.shape)[1] > _MOST_CHANNELS:
        if samples.shape[2] <= _MOST_CHANNELS:
            return samples
        if len(samples) <= _MOST_CHANNELS and _is_one_picture(samples):
            return np.moveaxis(samples, 0, -1)
    advice = "; pass a batch of films to read_many" if samples.ndim > 2 else ""
    if array.dtype == np.uint8 and samples.ndim == 1:
        advice = "; pass a file's content as bytes, such as array.tobytes()"
    raise UnclearInputError(
        f"an array of shape {array.shape} is not clearly one film. Pass a film as {_LAYOUTS}, whose "
        f"channels are grey or RGB with or without alpha{advice}"
    )


def _is_one_picture(channels: np.ndarray) -> bool:
    """Whether the first axis holds one picture's colours and alpha, and not two to four films."""
    down, across = (max(side // _PROBES, 1) for side in channels.shape[1:])
    probes = np.nan_to_num(channels[:, ::down, ::across].astype(float), posinf=0, neginf=0)
    if len(probes) % 2 == 0:
        probes, alpha = probes[:-1], probes[-1]
        if np.mean((alpha == alpha.max()) | (alpha == alpha.min())) < 0.8:
            return False
    edges = [edge for edge in np.diff(probes).reshape(len(probes), -1) if np.ptp(edge)]
    return len(edges) < 2 or bool(np.corrcoef(edges).min() > _ONE_PICTURE)


def pixels_of(samples: np.ndarray) -> np.ndarray:
    """Float32 grey, 0 to 1. Unsigned integers of 8 or 16 bits are scaled as in a file."""
    check_size(samples.shape[1], samples.shape[0])
    if samples.dtype.kind in "ub" and samples.itemsize <= 2:
        return np.ascontiguousarray(grey(samples))
    if not np.isfinite(samples).any():
        raise FilmError("the array holds no finite number")
    if samples.ndim == 2:
        return _spread(samples)
    colour_and_alpha = np.split(samples, [-1], axis=2) if samples.shape[2] % 2 == 0 else [samples]
    return np.ascontiguousarray(grey(np.dstack([*map(_spread, colour_and_alpha)])))


def _spread(values: np.ndarray) -> np.ndarray:
    """Values that already make use of the range from 0 to 1 stay as they are; others are spread over it."""
    values = finite(values) if values.dtype.kind == "f" else values
    low, high = float(values.min()), float(values.max())
    if low >= 0 and high <= 1 and high - low > 0.1:
        return np.array(values, np.float32, order="C")
    exact = np.promote_types(values.dtype, np.float32)
    spread = np.subtract(values, low, dtype=exact)
    spread /= spread.max() or 1
    return np.ascontiguousarray(spread, np.float32)
