"""From a film's pixels to a network's input. Training and reading both call `preprocess`."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from hilum.geometry import Frame

Step = Literal["trim", "stretch"]

_FLAT = 0.02  # a border's row or column varies by less than this share of the film's range
_PROBES = 256  # rows or columns looked at to find a border


def preprocess(pixels: np.ndarray, size: int, steps: Sequence[Step]) -> tuple[np.ndarray, Frame]:
    """A float32 square of `size` pixels, 0 to 1, and where it lies on the film.

    `trim` cuts off plain borders. `stretch` spreads the middle 99% of the grey levels over 0 to 1.
    """
    height, width = pixels.shape
    frame = Frame(width, height, _inside_borders(pixels) if "trim" in steps else (0, 0, width, height))
    image = frame.take(pixels, size)
    return _stretch(image) if "stretch" in steps else image, frame


def _inside_borders(pixels: np.ndarray) -> tuple[int, int, int, int]:
    y0, y1 = _varied_rows(pixels)
    x0, x1 = _varied_rows(pixels[y0:y1].T)
    # Side bars of another shade than the top and bottom ones hide those until they are cut off.
    top, bottom = _varied_rows(pixels[y0:y1, x0:x1])
    return x0, y0 + top, x1, y0 + bottom


def _varied_rows(pixels: np.ndarray) -> tuple[int, int]:
    spread = np.ptp(pixels[:, :: max(pixels.shape[1] // _PROBES, 1)], axis=1)
    varied = np.flatnonzero(spread > _FLAT * spread.max())
    return (int(varied[0]), int(varied[-1]) + 1) if len(varied) else (0, len(pixels))


def _stretch(image: np.ndarray) -> np.ndarray:
    low, high = np.percentile(image[::3, ::3], [0.5, 99.5]).astype(np.float32)
    return ((image - low) / max(high - low, np.float32(1e-4))).clip(0, 1)
