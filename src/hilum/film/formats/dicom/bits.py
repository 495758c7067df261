"""Which bits of a decoded sample are its value, where the header and the pixel data disagree about that.

Bits above Bits Stored may hold an overlay or junk, or the header may understate the depth. A compressed
stream may hold signed values as unsigned, or the header may state the wrong sign. The image tells which:
under a wrong depth or sign the values wrap round, and neighbouring pixels jump by most of the range.
"""

from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from hilum.film.formats.codestream import Codestream
from hilum.film.formats.dicom.header import number

_LINES = 64  # rows and columns along which neighbours are compared
_SMOOTHER = 2.5  # how many times smaller the steps must be under another layout, for it to be taken


class Layout(NamedTuple):
    """A value is the lowest `bits` of a sample, in two's complement if it is `signed`."""

    bits: int
    signed: bool

    @property
    def limits(self) -> tuple[int, int]:
        lowest = -(2 ** (self.bits - 1)) if self.signed else 0
        return lowest, lowest + 2**self.bits - 1

    def values(self, samples: np.ndarray) -> np.ndarray:
        samples = samples.view(f"{'i' if self.signed else 'u'}{samples.itemsize}")
        unused = 8 * samples.itemsize - self.bits
        return samples << unused >> unused if unused else samples


def stated_layout(header: Dataset, allocated: int) -> Layout:
    """The header's layout, for samples of `allocated` bits."""
    bits = min(max(int(number(header, "BitsStored", 0)), 0) or allocated, allocated)
    return Layout(bits, number(header, "PixelRepresentation", 0) == 1)


def true_values(samples: np.ndarray, header: Dataset, stream: Codestream | None, lossy: bool) -> np.ndarray:
    """The integer samples with their sign, and without the unused bits."""
    allocated = 8 * samples.itemsize
    stated = stated_layout(header, allocated)
    values = Layout(allocated, stated.signed).values(samples)
    high_bit = int(number(header, "HighBit", 0))
    if stated.bits <= high_bit < allocated and (not stream or stream.codec == "JPEG XL"):
        values = values >> (high_bit + 1 - stated.bits)
    lowest, highest = stated.limits
    fits = stated.bits == allocated or (values.max() <= highest and (lowest == 0 or values.min() >= lowest))
    same_sign = not stream or stream.signed == stated.signed
    if fits and same_sign:
        return values
    if lossy and same_sign and not stated.signed and _only_rings(values, highest):
        return values.clip(0, highest)
    expected = Layout(min(stream.bits if stream else allocated, stated.bits), stated.signed)
    return _smoothest(values, expected).values(values)


def _only_rings(values: np.ndarray, highest: int) -> bool:
    """Whether the values over the `highest` are only the overshoot of lossy compression at sharp edges."""
    return bool(values.max() < 1.5 * highest and np.percentile(_grid(values), 99) < 1.05 * highest)


def _smoothest(samples: np.ndarray, best: Layout) -> Layout:
    """The layout under which the image does not wrap round: `best`, unless another is clearly smoother."""
    pairs, grid = _neighbours(samples), _grid(samples)
    pairs = pairs[:, (pairs[0] ^ pairs[1]) >> (best.bits - 1) != 0]  # other pairs step alike under any layout

    def steps(layout: Layout) -> tuple[np.ndarray, float]:
        values, everywhere = layout.values(pairs).astype(float), layout.values(grid).astype(float)
        return np.abs(values[0] - values[1]), max(np.ptp(np.append(values, everywhere)), 1)

    best_steps, best_range = steps(best)
    depths = range(best.bits, 8 * samples.itemsize + 1)
    for layout in [Layout(bits, signed) for signed in (best.signed, not best.signed) for bits in depths]:
        other_steps, other_range = steps(layout)
        differ = other_steps != best_steps
        if _SMOOTHER * other_steps[differ].sum() / other_range < best_steps[differ].sum() / best_range:
            best, best_steps, best_range = layout, other_steps, other_range
    return best


def _neighbours(samples: np.ndarray) -> np.ndarray:
    """Pairs of adjacent samples along some rows and columns, as `(2, pairs)`."""
    lines = [each[:: max(len(each) // _LINES, 1)] for each in (samples, samples.swapaxes(0, 1))]
    return np.hstack([np.stack([each[:, :-1].ravel(), each[:, 1:].ravel()]) for each in lines])


def _grid(samples: np.ndarray) -> np.ndarray:
    return samples[tuple(slice(None, None, max(length // _LINES, 1)) for length in samples.shape[:2])]
