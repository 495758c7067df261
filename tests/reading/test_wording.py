import pytest
from read_phantoms import chest_reading, phantom_reading

from hilum.reading import Lesion, Reading
from hilum.reading.colours import colour, css_colour
from hilum.reading.wording import findings, headline, likeliest, named_classes, percent, priority_label
from hilum.vocabulary import ANATOMY, FINDINGS


def test_a_pneumonia_says_where_and_how_much():
    assert (
        findings(phantom_reading()) == "Opacity centred on the right lower zone, involving 10% of the lungs."
    )


def test_a_grade_is_put_in_words_only_as_the_appearance_and_as_a_pattern():
    assert named_classes(phantom_reading()) == {}
    named = phantom_reading(appearance="typical")
    assert named_classes(named) == {"grade": "typical"}
    assert findings(named).endswith(
        "typical for COVID-19; other infections and oedema also give this pattern."
    )


@pytest.mark.parametrize(
    ("probabilities", "priority", "words"),
    [
        ({}, "Urgent", "Pneumothorax suspected"),
        ({"mass": 0.99, "hernia": 0.5}, "Urgent", "Pneumothorax and mass suspected; possible hernia"),
        ({"pneumothorax": 0.1}, "Abnormal", "Abnormality suspected"),
        ({"pneumothorax": 0.5}, "Abnormal", "Abnormality suspected; possible pneumothorax"),
        ({"pneumothorax": 0.5, "abnormal": 0.5}, "Abnormal", "Possible pneumothorax"),
        ({"pneumothorax": 0.1, "chest_drain": 0.9}, "Abnormal", "Chest drain suspected"),
        ({"pneumothorax": 0.1, "abnormal": 0.1, "nodule": 0.99}, "Routine", "Nothing found"),
    ],
)
def test_the_headline_names_what_was_found(probabilities, priority, words):
    reading = chest_reading(**probabilities)
    assert (priority_label(reading), headline(reading)) == (priority, words)


def test_a_short_headline_keeps_the_gravest_findings_and_counts_the_rest():
    reading = chest_reading(**dict.fromkeys(FINDINGS, 0.9))
    assert headline(reading, 2) == "Pneumothorax and pneumonia suspected (+11 more)"


def test_sizes_and_the_ratio_say_what_magnifies_them():
    assert findings(chest_reading()) == (
        "Pneumothorax in the left upper zone, in a box of 100 × 64 mm at the detector. "
        "The cardiothoracic ratio is 0.50, on an AP view, which magnifies the heart."
    )
    assert "detector" not in findings(chest_reading(changes={"sizes_at": "patient"}))


def test_each_finding_and_organ_has_its_own_colour():
    names = [*FINDINGS, *ANATOMY, "chest_drain"]
    assert len({*map(colour, names)}) == len(names)
    assert css_colour("opacity") == css_colour("pneumonia") == "#ff6e28"


def test_each_site_is_named_once():
    sites = [("right", "lower"), ("left", "upper"), ("right", "lower"), ("left", None), (None, None)]
    lesions = [Lesion(box=(0, 0, 1, 1), score=1, side=side, zone=zone) for side, zone in sites]
    assert findings(Reading(source="a", lesions=lesions)) == (
        "Opacity centred on the right lower zone, the left upper zone and the left lung."
    )


def test_a_negative_claims_no_more_than_was_looked_for():
    assert headline(phantom_reading(0.1)) == "No pneumonia found"
    assert findings(phantom_reading(0.1)) == "Looked for: pneumonia. Other disease is not ruled out."
    words = findings(chest_reading(pneumothorax=0.1, abnormal=0.1))
    assert "Looked for: pneumothorax, pneumonia, " in words
    assert words.endswith("chest drain and any abnormality. Other disease is not ruled out.")
    assert "nodule" not in words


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
