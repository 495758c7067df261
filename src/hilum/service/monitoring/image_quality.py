"""Three numbers that move when a scanner's films become blurred, washed out, or darker or lighter."""

import cv2
import numpy as np

from hilum.geometry import resize

_SIDE = 768
_MARGIN = 0.15  # of each side, where collimation and lettering are


def image_quality(pixels: np.ndarray) -> dict[str, float]:
    """Of the film's middle: its median grey, the span of nine tenths of its greys, and its sharpness.

    Sharpness is the strength of the finest detail over that of coarser detail, so contrast does not move it.
    """
    top, left = (int(_MARGIN * side) for side in pixels.shape)
    middle = pixels[top : pixels.shape[0] - top, left : pixels.shape[1] - left]
    shrink = min(_SIDE / max(middle.shape), 1)
    middle = resize(middle, *(max(round(side * shrink), 1) for side in middle.shape[::-1]))
    dark, median, light = np.percentile(middle[::4, ::4], [5, 50, 95])
    fine, coarse = (cv2.GaussianBlur(middle, (0, 0), sigma) for sigma in (1, 4))
    sharpness = np.abs(middle - fine).mean() / max(np.abs(fine - coarse).mean(), 1e-6)
    measured = {"sharpness": sharpness, "contrast": light - dark, "brightness": median}
    return {name: round(float(value), 4) for name, value in measured.items()}
