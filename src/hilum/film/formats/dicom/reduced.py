"""Decoding JPEG 2000 without its finest levels, which take nearly all the time."""

from io import BytesIO

import cv2
import numpy as np
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from hilum.film.formats.codestream import Codestream


def reduced(data: bytes, stream: Codestream, detail: int) -> np.ndarray | None:
    """Unsigned grey values at full size, enlarged from the coarsest level that has `detail` pixels a side.

    None if the stream has no such level.
    """
    halvings = (min(stream.width, stream.height) // detail).bit_length() - 1
    if halvings < 1 or stream.channels > 1 or stream.signed or stream.bits > 16:
        return None
    scale = 2**halvings
    image = Jpeg2KImageFile(BytesIO(data[stream.start :]))
    image.reduce = halvings
    # Pillow rounds the reduced size to the nearest pixel, and OpenJPEG rounds it up.
    image._size = stream.width + -stream.width % scale, stream.height + -stream.height % scale
    try:
        values = np.asarray(image)
    except OSError:
        return None
    values = values >> (8 * values.itemsize - stream.bits)  # Pillow fills the high bits
    # A level's samples lie on every `scale`th pixel; `cv2.resize` would put them between pixels.
    enlarge = scale * np.eye(2, 3)
    return cv2.warpAffine(values, enlarge, (stream.width, stream.height), borderMode=cv2.BORDER_REPLICATE)
