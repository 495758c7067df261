import numpy as np
import pytest
from ensemble_boxes import weighted_boxes_fusion
from hypothesis import given
from hypothesis import strategies as st

from hilum.geometry import fuse_boxes

LESIONS = np.array([[0.1, 0.1, 0.3, 0.4], [0.6, 0.1, 0.9, 0.4], [0.1, 0.6, 0.4, 0.9], [0.6, 0.6, 0.8, 0.9]])


def detections(random, models):
    """Each model finds some of the lesions, once, a little off."""
    seen = [LESIONS[random.random(4) < 0.75] for _ in range(models)]
    boxes = [some + random.uniform(-0.05, 0.05, some.shape) for some in seen]
    return (
        boxes,
        [random.uniform(0.05, 1, len(b)) for b in boxes],
        [random.integers(2, size=len(b)) for b in boxes],
    )


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_the_authors_package(seed):
    random = np.random.default_rng(seed)
    boxes, scores, labels = detections(random, 4)
    weights = random.uniform(0.2, 3, 4)
    expected = weighted_boxes_fusion(boxes, scores, labels, weights, conf_type="absent_model_aware_avg")
    fused = fuse_boxes(boxes, scores, labels, weights=weights)
    np.testing.assert_allclose(fused.boxes, expected[0], atol=1e-5)
    np.testing.assert_allclose(fused.scores, expected[1], atol=1e-5)
    np.testing.assert_array_equal(fused.labels, expected[2])


@given(st.lists(st.floats(1e-6, 1e6), min_size=1, max_size=4), st.integers(1, 5))
def test_unanimous_certainty_scores_one_whatever_the_weights_and_repeats(weights, repeats):
    boxes, scores = [np.tile(LESIONS[0], (repeats, 1))] * len(weights), [np.ones(repeats)] * len(weights)
    fused = fuse_boxes(boxes, scores, weights=weights)
    assert 1 - 1e-9 < fused.scores.item() <= 1
    assert fused.votes.item() == len(weights)


def test_a_model_that_finds_nothing_lowers_the_score_and_one_without_weight_is_ignored():
    boxes, scores = [LESIONS[:1], np.empty((0, 4)), LESIONS[1:2]], [[0.8], [], [0.9]]
    fused = fuse_boxes(boxes, scores, [["ggo"], [], ["ggo"]], weights=[3, 1, 0])
    assert fused.scores.tolist() == pytest.approx([0.6])
    assert fused.labels.tolist() == ["ggo"]


def test_no_boxes_fuse_to_none():
    assert fuse_boxes([np.empty((0, 4))] * 2, [np.empty(0)] * 2).boxes.shape == (0, 4)


@pytest.mark.parametrize("weights", [[0, 0], [1], [1, -1]])
def test_meaningless_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weight"):
        fuse_boxes([LESIONS, LESIONS], [np.ones(4), np.ones(4)], weights=weights)
