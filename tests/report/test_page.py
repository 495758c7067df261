import base64
import io

import numpy as np
import pytest
from PIL import Image

from hilum.report.page import data_uri


@pytest.mark.parametrize("kind", ["png", "jpeg"])
@pytest.mark.parametrize("red", [np.float32([1, 0, 0]), np.uint8([255, 0, 0])])
def test_a_picture_keeps_its_colours(kind, red):
    head, data = data_uri(np.tile(red, (8, 16, 1)), f"image/{kind}").split(",")
    image = Image.open(io.BytesIO(base64.b64decode(data)))
    assert (head, image.format, image.size) == (f"data:image/{kind};base64", kind.upper(), (16, 8))
    assert image.getpixel((3, 3)) == pytest.approx((255, 0, 0), abs=2)
