"""Each rule on a drawn chest of 256 pixels, whose lungs are rectangles."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.annotation import AnnotationSettings
from hilum.annotation.lung_field import find_lung_field
from hilum.annotation.priority import review_priority
from hilum.annotation.rules import Evidence, apply_rules
from hilum.geometry import Frame, box_area, box_intersection, box_slices
from hilum.reading.detections import Detections
from hilum.reading.lungs import find_lungs

TYPES = ("ggo", "consolidation", "infiltration")
RIGHT_LUNG, LEFT_LUNG = [32, 48, 112, 208], [144, 48, 224, 208]
SIXTH = 2 * 80 * 160 / 6
A, B = [40, 60, 100, 120], [150, 130, 210, 190]


def painted(*parts):
    """Each of `parts` is a box and its density: 0 for clear lung, 1 for the tissue around it."""
    pixels = np.ones((256, 256), np.float32)
    for box, density in [(RIGHT_LUNG, 0), (LEFT_LUNG, 0), *parts]:
        pixels[box_slices(box)] = density
    return pixels


def evidence(detections, pixels=None, coarse=(), has_lesion=False, bilateral=False):
    """Each of `detections` is a box and its score, and perhaps its type."""
    pixels = painted() if pixels is None else pixels
    field = find_lung_field(pixels, Frame(256, 256, (0, 0, 256, 256)), find_lungs(1 - painted()))
    typed = any(len(each) > 2 for each in detections)
    types = {name: np.array([float(name in each[2:]) for each in detections]) for name in TYPES if typed}
    boxes, scores = np.reshape([each[0] for each in detections], (-1, 4)), [each[1] for each in detections]
    found = Detections(boxes.astype(float), np.array(scores), types)
    return Evidence(field, found, 0.3, np.reshape(coarse, (-1, 4)).astype(float), has_lesion, bilateral)


def labels(detections, pixels=None, coarse=(), has_lesion=False, bilateral=False, **settings):
    return apply_rules(
        evidence(detections, pixels, coarse, has_lesion, bilateral), AnnotationSettings(**settings)
    ).labels


def boxes(*arguments, **options):
    return [label.box.tolist() for label in labels(*arguments, **options)]


def types(*arguments, **options):
    return [label.type.name for label in labels(*arguments, **options)]


def test_each_cluster_gives_one_label_with_its_best_score():
    found = labels([(A, 0.4), (B, 0.2), (A, 0.1), (B, 0.6), (B, 0.1)])
    assert [(label.box.tolist(), label.score) for label in found] == [(B, 0.6), (A, 0.4)]


@pytest.mark.parametrize(("overlap", "area"), [(1, [60, 80, 90, 110]), (0.5, [50, 70, 100, 120])])
def test_a_label_is_the_area_that_most_boxes_overlap(overlap, area):
    stairs = [([40, 60, 90, 110], 0.2), ([50, 70, 100, 120], 0.4), ([60, 80, 110, 130], 0.2)]
    assert boxes(stairs, overlap=overlap) == [area]


def test_weak_clusters_count_only_as_far_as_a_lesion_is_known():
    weak = [(A, 0.1), (B, 0.2)]
    assert boxes(weak) == []
    assert boxes(weak, has_lesion=True) == [B]
    assert boxes(weak, coarse=[RIGHT_LUNG, LEFT_LUNG], has_lesion=True) == [B, A]


def test_a_bilateral_film_gets_the_best_weak_cluster_of_a_lung_that_has_no_label():
    found = [(A, 0.9), ([40, 140, 100, 200], 0.25), (B, 0.2), ([150, 60, 200, 110], 0.1)]
    assert boxes(found, has_lesion=True) == [A]
    assert boxes(found, has_lesion=True, bilateral=True) == [A, B]


@pytest.mark.parametrize(("coarse", "first"), [([], True), ([RIGHT_LUNG], False)])
def test_a_bilateral_film_with_one_labelled_lung_ranks_first_unless_coarse_boxes_agree(coarse, first):
    found = evidence([(A, 0.9)], coarse=coarse, has_lesion=True, bilateral=True)
    priority, _ = review_priority(found, apply_rules(found, AnnotationSettings()), 0.9)
    assert (priority == 1) == first


@pytest.mark.parametrize(("score", "kind"), [(0.5, "consolidation"), (0.49, "ggo")])
def test_a_sure_box_gives_the_type_and_otherwise_the_most_frequent_does(score, kind):
    assert types([(A, score, "consolidation"), (A, 0.1, "ggo"), (A, 0.1, "ggo")]) == [kind]


def test_the_boxes_of_an_untyped_model_do_not_vote():
    assert types([(A, 0.9), (A, 0.8), (A, 0.1, "consolidation")]) == ["consolidation"]


@pytest.mark.parametrize(
    ("dominant", "other_density", "other_score", "other"),
    [
        ("ggo", 0.7, 0.4, "consolidation"),
        ("ggo", 0.55, 0.4, "ggo"),
        ("ggo", 0.2, 0.4, "ggo"),
        ("ggo", 0.7, 0.6, "ggo"),
        ("consolidation", 0.2, 0.4, "ggo"),
        ("consolidation", 0.7, 0.4, "consolidation"),
    ],
)
def test_where_one_type_dominates_an_unsure_lesion_that_contrasts_gets_the_other(
    dominant, other_density, other_score, other
):
    detections = [(A, 0.8, dominant), (B, other_score, dominant)]
    assert types(detections, painted((A, 0.5), (B, other_density))) == [dominant, other]


def test_contrast_changes_nothing_where_the_teacher_names_both_types():
    detections = [(A, 0.8, "consolidation"), (B, 0.4, "ggo"), ([150, 60, 200, 110], 0.4, "consolidation")]
    assert types(detections, painted((A, 0.5))) == ["consolidation", "ggo", "consolidation"]


@pytest.mark.parametrize(
    ("density", "kind"), [(0.25, "ggo"), (0.425, "infiltration"), (0.7, "consolidation")]
)
@pytest.mark.parametrize("detections", [[(A, 0.9)], [(A, 0.4, "ggo"), (A, 0.4, "consolidation")]])
def test_without_a_type_or_with_a_tie_brightness_decides_at_any_exposure(detections, density, kind):
    pixels = painted((A, density))
    assert types(detections, pixels) == types(detections, 0.5 + 0.3 * pixels) == [kind]


def test_a_label_is_cut_to_the_heuristic_box_and_dropped_outside_all():
    found = evidence([(A, 0.9), (B, 0.9)], coarse=[[150, 50, 200, 100], [70, 0, 130, 100]], has_lesion=True)
    result = apply_rules(found, AnnotationSettings())
    assert [label.box.tolist() for label in result.labels] == [[70, 60, 100, 100]]
    assert result.missed.tolist() == [True, False]


def test_a_box_over_a_sixth_of_the_lung_field_is_split_into_equal_pieces_of_its_type():
    assert boxes([([32, 48, 112, 101], 0.9)], splitting=True) == [[32, 48, 112, 101]]
    assert boxes([([32, 48, 112, 102], 0.9)], splitting=True) == [[32, 48, 72, 102], [72, 48, 112, 102]]
    tall = [([40, 50, 110, 200], 0.9, "infiltration")]
    assert boxes(tall, splitting=True) == [[40, top, 110, top + 50] for top in (50, 100, 150)]
    assert types(tall, splitting=True) == ["infiltration"] * 3
    assert boxes(tall) == [tall[0][0]]


def test_the_pieces_of_an_untyped_lesion_go_by_their_own_brightness():
    pixels = painted(([32, 150, 112, 208], 0.8))
    assert types([([40, 50, 110, 200], 0.9)], pixels, splitting=True) == ["ggo", "ggo", "consolidation"]


@pytest.mark.parametrize(
    ("detections", "kept"),
    [
        ([0, 20, 80, 90], [[32, 48, 80, 90]]),
        ([70, 60, 190, 100], [[70, 60, 112, 100], [144, 60, 190, 100]]),
        ([50, 60, 150, 100], [[50, 60, 112, 100]]),
        ([60, 215, 200, 250], []),
    ],
)
def test_the_papers_boxes_stay_inside_the_lungs(detections, kept):
    assert boxes([(detections, 0.9)], splitting=True) == kept


def test_by_default_a_box_may_reach_past_its_lung_by_a_tenth_of_the_lungs_height():
    assert boxes([([150, 150, 230, 250], 0.9)]) == [[150, 150, 230, 224]]
    assert boxes([([60, 210, 200, 250], 0.9)]) == []


@pytest.mark.parametrize(
    "draw",
    [
        lambda film: cv2.putText(film, "AP", (50, 72), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 255),
        lambda film: cv2.line(film, (20, 62), (120, 74), 110),
        lambda film: cv2.circle(film, (70, 60), 14, 255, -1),
    ],
    ids=["text", "cable", "device"],
)
def test_only_the_papers_box_moves_off_an_artefact_near_its_side(draw):
    clean = np.uint8(painted((A, 0.3)) * 255)
    marked = draw(clean.copy())
    assert boxes([(A, 0.9)], marked / np.float32(255)) == [A]
    (box,) = boxes([(A, 0.9)], marked / np.float32(255), splitting=True)
    assert (marked == clean)[box_slices(box)].all()
    assert box == pytest.approx([40, 73, 100, 120], abs=2)


def test_a_box_stays_whole_over_a_rib_and_over_a_cable_that_it_cannot_escape():
    assert boxes([(A, 0.9)], painted(([32, 64, 112, 72], 0.25)), splitting=True) == [A]
    assert boxes([(A, 0.9)], cv2.line(painted(), (40, 60), (100, 120), 0.5), splitting=True) == [A]


def test_the_least_certain_films_rank_first():
    def rank(detections, pneumonia, pixels=None, has_lesion=False):
        found = evidence(detections, pixels, has_lesion=has_lesion)
        return review_priority(found, apply_rules(found, AnnotationSettings()), pneumonia)

    ranks = [
        rank([], 0.2, has_lesion=True),
        rank([(A, 0.1)], 0.5, has_lesion=True),
        rank([(A, 0.6)], 0.9, painted((A, 0.425))),
        rank([(A, 0.6)], 0.9),
        rank([(A, 0.9, "ggo")], 0.9),
        rank([], 0.01),
    ]
    priorities, reasons = zip(*ranks, strict=True)
    assert list(priorities) == sorted(set(priorities), reverse=True)
    assert reasons[:3] == ("a known lesion was not found", "weak boxes", "an undecided type")


corner = st.tuples(st.floats(0, 256), st.floats(0, 256))
any_box = st.tuples(corner, corner).map(lambda ends: np.sort(ends, 0).ravel())


@given(st.lists(st.tuples(any_box, st.floats(0, 1)), max_size=8), st.lists(any_box, max_size=2))
def test_any_boxes_give_labels_within_a_lung_a_heuristic_box_and_a_sixth(detections, coarse):
    for box in np.array(boxes(detections, coarse=coarse, has_lesion=True, splitting=True)):
        assert 0 < box_area(box) <= SIXTH + 1e-6
        for around in filter(len, ([RIGHT_LUNG, LEFT_LUNG], coarse)):
            assert box_intersection(box[None], np.array(around)).max() == pytest.approx(box_area(box))


@given(st.lists(st.tuples(any_box, st.floats(0, 1)), max_size=8), st.lists(any_box, max_size=2))
def test_any_boxes_give_whole_labels_near_a_lung_and_within_a_coarse_box(detections, coarse):
    near = np.add([RIGHT_LUNG, LEFT_LUNG], [-16, -16, 16, 16])
    for box in np.array(boxes(detections, coarse=coarse, has_lesion=True, bilateral=True)):
        assert box_area(box) > 0
        for around in filter(len, (near, coarse)):
            assert box_intersection(box[None], np.array(around)).max() == pytest.approx(box_area(box))
