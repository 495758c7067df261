"""From line integrals to the grey levels of a radiograph."""

import cv2
import numpy as np

from hilum.geometry import resize

# The width of a Gaussian in mm, and how much of the detail that is finer than it is added again.
_DETAIL = ((2.0, 2.0), (6.0, 1.2), (30.0, 0.4))
# Grey levels at optical depths from the clearest lung (0) to the abdomen (1).
_CURVE = (
    (-1.0, 0.0),
    (-0.35, 0.04),
    (0.0, 0.2),
    (0.25, 0.44),
    (0.55, 0.65),
    (1.0, 0.83),
    (1.5, 0.95),
    (2.2, 1.0),
)
_GRAIN = 0.006


def radiograph(optical_depth: np.ndarray, pixel_mm: float, random: np.random.Generator) -> np.ndarray:
    """Process -ln(I/I₀) as a digital X-ray unit does: more detail, an S-shaped curve, and quantum grain."""
    height, width = optical_depth.shape
    middle = optical_depth[height // 5 : -height // 5 : 4, width // 5 : -width // 5 : 4]
    lung, abdomen = np.percentile(middle, [3, 97]).tolist()
    signal = (optical_depth - lung) / max(abdomen - lung, 1.0)
    # Without a floor, the step from skin to air would throw a bright halo into the chest wall.
    inside = np.maximum(signal, -0.1)
    for mm, gain in _DETAIL:
        signal += gain * (inside - _blur(inside, mm / pixel_mm))
    signal += _GRAIN * random.standard_normal(signal.shape, np.float32)
    depths, greys = zip(*_CURVE, strict=True)
    return np.interp(signal, depths, greys).astype(np.float32)


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur, worked at a lower resolution when it is wide."""
    height, width = image.shape
    step = max(int(sigma / 3), 1)
    small = resize(image, max(width // step, 1), max(height // step, 1))
    return resize(cv2.GaussianBlur(small, (0, 0), sigma / step), width, height)
