"""Writing masks and images."""

from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from hilum.files import replacing


def save_mask(path: str | Path, mask: np.ndarray) -> None:
    """Write the non-zero pixels of `mask` as a 1-bit PNG."""
    with replacing(Path(path)) as draft:
        Image.fromarray(mask != 0).save(draft, "PNG", compress_level=1)


def save_image(path: str | Path, pixels: np.ndarray, bits: Literal[8, 16] = 8) -> None:
    """Write pixels of 0 to 1, grey `(row, column)` or RGB `(row, column, 3)`, as a PNG."""
    values = np.rint(pixels.clip(0, 1) * (2**bits - 1)).astype(f"uint{bits}")
    with replacing(Path(path)) as draft:
        Image.fromarray(values).save(draft, "PNG", compress_level=1)
