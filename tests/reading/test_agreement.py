import numpy as np
import pytest
from drawn_chests import lungs_mask
from hypothesis import given
from hypothesis import strategies as st

from hilum.geometry import box_slices, pieces
from hilum.model.card import OperatingPoint
from hilum.model.probability import sigmoid
from hilum.reading.agreement import Evidence, conclude
from hilum.reading.detections import detect, inside
from hilum.reading.lungs import find_lungs
from hilum.vocabulary import FINDINGS

POINT = OperatingPoint(threshold=0.4, uncertain=(0.3, 0.5), lesion_threshold=0.3)
LUNGS = find_lungs(lungs_mask().astype(np.float32))
RIGHT, LEFT, NECK = (0.2, 0.5, 0.4, 0.75), (0.62, 0.3, 0.8, 0.5), (0.4, 0.0, 0.6, 0.1)


def found(probability, boxes=(), opaque=()):
    """What comes of a network that gives these `(box, logit)` as boxes and as parts of its mask."""
    mask = np.full((128, 128), -9.0)
    for box, logit in opaque:
        mask[box_slices(np.array(box) * 128)] = logit
    corners, scores = zip(*boxes, (NECK, -9.0), strict=True)
    detections = inside(detect({"box.corners": np.array(corners), "box.score": np.array(scores)}), LUNGS)
    evidence = Evidence(probability, sigmoid(mask), detections.given(probability), LUNGS)
    return conclude(FINDINGS["pneumonia"], evidence, POINT)


@pytest.mark.parametrize(
    ("probability", "logit", "decision", "doubt"),
    [
        (0.9, 2, "positive", None),
        (0.1, -5, "negative", None),
        (0.45, 2, "uncertain", "the probability is close to the threshold"),
        (0.9, -9, "uncertain", "pneumonia is likely, yet no opacity was found"),
        (0.2, 4, "uncertain", "pneumonia is unlikely, yet an opacity was found"),
    ],
)
def test_the_decision_weighs_the_other_heads(probability, logit, decision, doubt):
    pneumonia = found(probability, [(RIGHT, logit)], [(RIGHT, logit)])
    assert (pneumonia.decision, pneumonia.doubt) == (decision, doubt)


def test_a_plain_opacity_sheds_its_haze_and_one_as_faint_as_that_haze_is_kept():
    core = (0.25, 0.55, 0.35, 0.7)
    mask = found(0.9, opaque=[(RIGHT, -0.6), (core, 4), (LEFT, -0.6)]).mask & LUNGS.mask
    wanted = np.zeros_like(mask)
    for box in (core, LEFT):
        wanted[box_slices(np.array(box) * 128)] = True
    assert np.array_equal(mask, wanted & LUNGS.mask)


def test_a_box_that_misses_the_lungs_is_dropped_and_duplicates_merge():
    boxes = found(0.9, [(NECK, 5), (RIGHT, 1), (np.add(RIGHT, 0.01), 1)]).detections.boxes
    assert boxes == pytest.approx(np.add([RIGHT], 0.005))


def test_a_weak_box_that_the_mask_bears_out_is_shown_with_its_own_score():
    result = found(0.9, [(RIGHT, -3)], [(RIGHT, 4)])
    assert result.detections.scores[result.shown] == pytest.approx([sigmoid(-3.0) ** 0.7 * 0.9**0.3])


def test_a_negative_films_boxes_keep_their_scores_and_are_not_shown():
    result = found(0.25, [(RIGHT, -0.4)])
    assert (result.decision, result.shown.any()) == ("negative", False)
    assert result.detections.scores[0] > POINT.lesion_threshold


parts = st.lists(st.tuples(st.sampled_from([RIGHT, LEFT, NECK]), st.floats(-6, 6)), max_size=3)


@given(st.floats(0, 1), parts, parts)
def test_boxes_mask_and_decision_never_contradict_each_other(probability, boxes, opaque):
    result = found(probability, boxes, opaque)
    mask = result.mask & LUNGS.mask
    shown = result.detections.boxes[result.shown] * 128
    in_lungs = [logit for box, logit in [*boxes, *opaque] if box != NECK]
    if probability >= 0.5 and any(logit > 0 for box, logit in dict(opaque).items() if box != NECK):
        assert result.decision == "positive"
    if probability <= 0.3 and max(in_lungs, default=-9) < -2:
        assert result.decision == "negative"
    if result.decision != "uncertain":
        assert mask.any() == bool(len(shown)) == (result.decision == "positive")
    assert all(mask[box_slices(box)].any() for box in shown)
    assert all(any(piece[box_slices(box)].any() for box in shown) for piece in pieces(mask))
