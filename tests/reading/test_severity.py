import numpy as np
import pytest

from hilum.reading.location import locate_in_chest, locate_in_lungs
from hilum.reading.lungs import find_lungs
from hilum.reading.severity import severity


def rectangles(*columns):
    probability = np.zeros((100, 100), np.float32)
    for start, stop in columns:
        probability[20:80, start:stop] = 1
    return probability


LUNGS = find_lungs(rectangles((10, 40), (60, 80)))


def test_shares_and_extent_of_a_known_opacity():
    opacity = np.zeros((100, 100), bool)
    opacity[50:, :50] = True  # the lower half of the patient's right lung, and beyond it
    opacity[20:30, 60:70] = True
    found = severity(opacity, LUNGS)
    assert found.lungs == {"right": 0.5, "left": 0.083}
    assert (found.extent, found.involved) == (3, 0.333)
    zones = {"right_middle": 0.5, "right_lower": 1, "left_upper": 0.25}
    assert found.zones == dict.fromkeys(["right_upper", "left_middle", "left_lower"], 0) | zones


def test_extent_runs_from_0_to_8():
    assert [severity(np.full((100, 100), opaque), LUNGS).extent for opaque in (False, True)] == [0, 8]


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ((5, 62, 20, 90), ("right", "lower", "peripheral")),
        ((30, 42, 45, 58), ("right", "middle", "central")),
        ((72, 10, 95, 35), ("left", "upper", "peripheral")),
        ((38, 40, 68, 60), ("left", "middle", "central")),
    ],
)
def test_a_lesions_side_is_the_patients(box, expected):
    assert locate_in_lungs(np.array(box), LUNGS) == expected


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ((2, 82, 30, 95), ("right", "lower")),
        ((70, 2, 90, 18), ("left", "upper")),
        ((35, 50, 65, 80), (None, None)),
    ],
)
def test_a_lesion_outside_the_lungs_has_a_side_unless_it_lies_across_the_midline(box, expected):
    assert locate_in_chest(np.array(box), LUNGS) == (*expected, None)


def test_specks_are_no_lungs_and_joined_or_lone_lungs_get_their_sides():
    assert find_lungs(rectangles((10, 40), (60, 80), (95, 96))).mask.sum() == 3000
    for columns, areas in (([(20, 80)], [1800, 1800]), ([(60, 80)], [0, 1200])):
        assert [side.sum() for side in find_lungs(rectangles(*columns)).sides.values()] == areas


def test_a_fine_masks_ragged_edge_is_smoothed():
    smooth = rectangles((10, 40), (60, 80)).repeat(2, 0).repeat(2, 1)
    ragged = smooth.copy()
    ragged[50:150:5, 81:84], ragged[50:150:5, 21:24] = 1, 0
    wrong = find_lungs(ragged).mask != smooth
    assert wrong[50:150].sum() <= (ragged != smooth).sum() / 3
