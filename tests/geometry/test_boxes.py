import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

from hilum.geometry import bounds, box_iou, box_slices, nms, pieces


def random_boxes(seed, count=30):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 60, (count, 2))
    return np.hstack([corners, corners + random.uniform(5, 50, (count, 2))]), random.random(count)


@given(st.integers(0, 1000), st.floats(0.1, 0.9))
def test_overlap_and_suppression_match_torchvision(seed, iou):
    boxes, scores = random_boxes(seed)
    theirs = torch.from_numpy(boxes)
    assert box_iou(boxes, boxes) == pytest.approx(torchvision.ops.box_iou(theirs, theirs).numpy())
    assert nms(boxes, scores, iou).tolist() == torchvision.ops.nms(theirs, torch.tensor(scores), iou).tolist()


def test_slices_hold_every_pixel_that_a_box_touches():
    assert box_slices([-3, 1.5, 4.2, 6]) == (slice(1, 6), slice(0, 5))


def test_pieces_come_largest_first_without_specks():
    mask = np.zeros((20, 20), bool)
    mask[0, 0] = mask[2:4, 2:4] = mask[10:15, 5:9] = True
    assert [bounds(piece).tolist() for piece in pieces(mask, least=2)] == [[5, 10, 9, 15], [2, 2, 4, 4]]
