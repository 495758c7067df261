import numpy as np
import pytest

from hilum.data import Box, Row
from hilum.model.card import Heads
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


def test_a_box_stands_in_as_its_ellipse_only_where_there_is_no_mask():
    box = [Box(0, 0, 1, 1)]
    rows = [Row.of("boxed.png", boxes=box), Row.of("both.png", boxes=box, opacity_mask="m.png")]
    rows += [Row.of("clear.png", boxes=[]), Row.of("bare.png")]
    boxes = np.zeros((4, 2, 4), np.float32)
    boxes[:2, 0] = 0.1, 0.3, 0.4, 0.9
    prepared = Prepared(rows, np.zeros((4, 8, 8), np.uint8), np.zeros((4, 2, 200, 200), np.uint8), boxes)
    batch = Examples(prepared, Heads(), implied=False, ellipses=True)[np.arange(4)]
    y, x = (np.mgrid[:200, :200] + 0.5) / 200
    exact, drawn = np.hypot((x - 0.25) / 0.15, (y - 0.6) / 0.3) < 1, batch.masks[0, 1].numpy() == 255
    assert (exact & drawn).sum() / (exact | drawn).sum() > 0.96
    assert not batch.masks[1:].any()
    assert batch.known["opacity"].tolist() == [True, True, True, False]


def test_each_findings_labels_speak_of_that_finding_alone():
    box = [Box(0, 0, 1, 1, "effusion")]
    rows = [Row.of("a.png", finding_boxes=box), Row.of("b.png", pneumonia=0, finding_boxes=box)]
    rows += [Row.of("c.png", effusion=1), Row.of("d.png", abnormal=0), Row.of("e.png", drain=1, pneumonia=0)]
    boxes, located = np.zeros((2, 5, 1, 4), np.float32)
    located[:2] = 0.1, 0.1, 0.4, 0.4
    prepared = Prepared(rows, np.zeros((5, 8, 8)), np.zeros((5, 2, 4, 4)), boxes, {"effusion": located})
    findings = ("pneumonia", "effusion", "abnormal", "drain")
    heads = Heads(classes=dict.fromkeys(findings, ("0", "1")), findings=findings, finding_boxes=["effusion"])
    examples = Examples(prepared, heads, implied=True)
    assert {name: examples.labels(name).tolist() for name in findings} == {
        "pneumonia": [-1, 0, -1, 0, 0],
        "effusion": [1, 1, 1, 0, -1],
        "abnormal": [1, 1, 1, 0, -1],
        "drain": [-1, -1, -1, -1, 1],
    }
    assert examples.known["effusion_boxes"].tolist() == [True, True, False, True, False]
