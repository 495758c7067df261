import numpy as np
import pytest

from hilum.data import Row
from hilum.reading.card import Heads
from hilum.training.examples import Examples
from hilum.training.prepared import Prepared


@pytest.mark.parametrize("implied", [False, True])
def test_labels_imply_others_only_on_request(implied):
    rows = [Row.of("well.png", pneumonia=0), Row.of("masked.png", opacity_mask="m.png"), Row.of("bare.png")]
    masks = np.zeros((3, 2, 4, 4), np.uint8)
    masks[1, 1] = 255
    prepared = Prepared(rows, np.zeros((3, 8, 8), np.uint8), masks, np.zeros((3, 1, 4), np.float32))
    heads = Heads(classes={"grade": ("negative", "typical", "atypical")})
    batch = Examples(prepared, heads, implied)[np.arange(3)]
    assert batch.classes["grade"].tolist() == [[1, not implied, not implied], [not implied, 1, 1], [1, 1, 1]]
    assert batch.known["boxes"].tolist() == [implied, False, False]
