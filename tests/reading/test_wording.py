import pytest
from read_phantoms import phantom_reading

from hilum.reading import Lesion, Reading
from hilum.reading.wording import findings, likeliest, percent


def test_a_positive_says_where_how_much_and_how_typical():
    assert findings(phantom_reading()) == (
        "Opacity centred on the right lower zone, involving 10% of the lungs. "
        "The appearance is typical for COVID-19."
    )


def test_each_site_is_named_once():
    sites = [("right", "lower"), ("left", "upper"), ("right", "lower"), ("left", None), (None, None)]
    lesions = [Lesion(box=(0, 0, 1, 1), score=1, side=side, zone=zone) for side, zone in sites]
    assert findings(Reading(source="a", lesions=lesions)) == (
        "Opacity centred on the right lower zone, the left upper zone and the left lung."
    )


def test_a_negative_claims_no_more_than_was_looked_for():
    assert findings(phantom_reading(0.1)) == "Other disease is not ruled out."


def test_the_grade_never_speaks_against_the_decision():
    grades = {"grade": {"negative": 0.39, "typical": 0.3, "indeterminate": 0.31}}
    assert likeliest(phantom_reading(0.61, classes=grades)) == {"grade": "indeterminate"}
    assert likeliest(phantom_reading(0.1, classes={"grade": {"negative": 0.4, "typical": 0.6}})) == {
        "grade": "negative"
    }


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (0.004, "<1%"), (0.005, "<1%"), (0.27, "27%"), (0.995, ">99%"), (1, "100%")],
)
def test_a_share_is_never_rounded_to_certainty(share, text):
    assert percent(share) == text
