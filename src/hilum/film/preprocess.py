"""From a film's pixels to a network's input. Training and reading both call `preprocess`."""

from collections.abc import Sequence

import numpy as np

from hilum.film.enhance import COLOURED, ENHANCEMENTS
from hilum.geometry import Frame, resize

LUNGS = "lungs"
"""The step that blacks out all but the lungs. Every other step is an enhancement."""

_FLAT = 0.02  # a border's row or column varies by less than this share of the film's range
_PROBES = 256  # rows or columns looked at to find a border
_ENHANCED_SIZE = 512  # enhancements see at least this much detail, however small the input


def frame_of(pixels: np.ndarray) -> Frame:
    """The part of a film inside its plain borders."""
    y0, y1 = _varied_rows(pixels)
    x0, x1 = _varied_rows(pixels[y0:y1].T)
    # Side bars of another shade than the top and bottom ones hide those until they are cut off.
    if x1 - x0 < pixels.shape[1]:
        top, bottom = _varied_rows(pixels[y0:y1, x0:x1])
        y0, y1 = y0 + top, y0 + bottom
    return Frame(pixels.shape[1], pixels.shape[0], (x0, y0, x1, y1))


def preprocess(
    pixels: np.ndarray,
    frame: Frame,
    size: int,
    streams: Sequence[Sequence[str]] = ((),),
    lungs: np.ndarray | None = None,
) -> np.ndarray:
    """A network's input, float32 `(channel, size, size)` from 0 to 1, with the channels of each stream.

    The frame is squeezed square and the middle 99% of its grey levels spread over 0 to 1. Each stream then
    takes its own steps, for which `lungs` may be needed: their probability in the frame, at any size.
    """
    square = _stretch(frame.take(pixels, max(size, _ENHANCED_SIZE) if any(streams) else size))
    images = []
    for steps in streams:
        image = square
        for step in steps:
            if step == LUNGS and lungs is not None:
                image = (image.T * (resize(lungs, len(image), len(image)) > 0.5).T).T
            else:
                image = ENHANCEMENTS[step](image)
        images.append(resize(image, size, size).reshape(size, size, -1))
    return np.ascontiguousarray(np.concatenate(images, -1).transpose(2, 0, 1), np.float32)


def stream_channels(steps: Sequence[str]) -> int:
    """The channels that a stream gives. Raises `ValueError` for steps that cannot be taken."""
    channels = 1
    for step in steps:
        if step not in (LUNGS, *ENHANCEMENTS):
            raise ValueError(f"there is no step {step!r}; the steps are {', '.join([*ENHANCEMENTS, LUNGS])}")
        if channels > 1 and step != LUNGS:
            raise ValueError(f"{step} needs a grey image, so it cannot follow a step that gives colour")
        channels = 3 if step in COLOURED else channels
    return channels


def _varied_rows(pixels: np.ndarray) -> tuple[int, int]:
    probes = pixels[:, :: max(pixels.shape[1] // _PROBES, 1)]
    if probes.strides[0] > probes.strides[1]:  # scattered along each row: gather them once, to read twice
        probes = probes.copy()
    spread = np.ptp(probes, axis=1)
    varied = np.flatnonzero(spread > _FLAT * spread.max())
    return (int(varied[0]), int(varied[-1]) + 1) if len(varied) else (0, len(pixels))


def _stretch(image: np.ndarray) -> np.ndarray:
    low, high = np.percentile(image[::3, ::3], [0.5, 99.5]).astype(np.float32)
    return ((image - low) / max(high - low, np.float32(1e-4))).clip(0, 1)
