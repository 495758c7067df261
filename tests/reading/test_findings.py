"""Models of several findings, whose right readings are known, through `Reader`."""

import json

import numpy as np
import pytest
from drawn_chests import draw_chest
from drawn_models import APEX, HEART, NECK, write_chest_model, write_model

from hilum import Film, Reader, Reading
from hilum.reading import Finding, Lesion, Severity
from hilum.reading.appearance import appearance
from hilum.reading.priority import urgency
from hilum.vocabulary import FindingSpec

FILM = Film(np.float32(draw_chest(np.random.default_rng(0), sick=False, size=256)[0]))


def read(model, **options):
    return Reader(model, **options).read(FILM)


def test_a_pneumothorax_without_pneumonia_is_urgent_and_keeps_its_box(tmp_path):
    reading = read(write_chest_model(tmp_path / "model"))
    assert (reading.priority, list(reading.found())) == ("urgent", ["pneumothorax", "abnormal"])
    assert (reading.pneumonia.decision, reading.lesions, reading.severity.extent) == ("negative", (), 0)
    (lesion,) = reading.findings["pneumothorax"].lesions
    assert lesion.box == pytest.approx(np.multiply(APEX, 256), abs=0.1)
    assert (lesion.type, lesion.side, lesion.zone) == ("pneumothorax", "left", "upper")
    assert lesion.score == pytest.approx(0.7**0.7 * 0.9**0.3, abs=1e-4)


@pytest.mark.parametrize(
    ("probabilities", "priority"),
    [
        ({}, "routine"),
        ({"nodule": 0.99}, "routine"),
        ({"effusion": 0.5}, "abnormal"),
        ({"chest_drain": 0.9}, "abnormal"),
        ({"effusion": 0.9, "mass": 0.9}, "urgent"),
    ],
)
def test_the_priority_is_that_of_the_gravest_finding_with_a_decision(tmp_path, probabilities, priority):
    reading = read(write_chest_model(tmp_path / "model", pneumothorax=0.05, abnormal=0.05, **probabilities))
    assert reading.priority == json.loads(reading.to_json())["priority"] == priority
    assert reading.findings["nodule"].model_dump(exclude_none=True).keys() == {"probability"}


def test_films_rank_by_priority_then_decision(tmp_path):
    cases = [{"effusion": 0.6}, {"mass": 0.99}, {"mass": 0.7}, {"pneumonia": 0.5}, {}]
    models = (
        write_chest_model(tmp_path / str(n), pneumothorax=0.1, abnormal=0.1, **c) for n, c in enumerate(cases)
    )
    ranks = [urgency(read(model)) for model in models]
    assert ranks == sorted(set(ranks))


def test_a_users_finding_outside_the_lungs_keeps_its_mask_boxes_and_description(tmp_path):
    spec = FindingSpec(name="tube", label="tracheal tube", priority="urgent")
    model = write_model(tmp_path / "m", {"tube": 0.8}, {"tube": [(NECK, 0.9)]}, {"tube": NECK}, specs=[spec])
    reading = read(model)
    assert not (reading.mask_arrays["tube"] & reading.lungs).any()
    assert reading.mask_arrays["tube"].mean() == pytest.approx(14 * 11 / 128**2, rel=0.05)
    stored = Reading.model_validate_json(reading.to_json())
    assert (stored.priority, stored.spec("tube"), len(stored.findings["tube"].lesions)) == ("urgent", spec, 1)
    assert (stored.pneumonia, stored.lesions, stored.severity) == (None, None, None)


def test_one_findings_box_does_not_suppress_anothers(tmp_path):
    findings = {"mass": 0.9, "effusion": 0.9}
    first = write_model(tmp_path / "a", findings, {"mass": [(APEX, 0.9)], "effusion": [(APEX, 0.6)]})
    second = write_model(tmp_path / "b", {"mass": 0.7}, {"mass": [(APEX, 0.9)]})
    for reading in (read(first), read([first, second])):
        assert [len(finding.lesions) for finding in reading.findings.values()] == [1, 1]
    assert reading.findings["mass"].probability == pytest.approx(0.8)


def test_a_positive_finding_shows_its_best_box_however_weak(tmp_path):
    model = write_model(tmp_path / "m", {"effusion": 0.9}, {"effusion": [(APEX, 0.05), (HEART, 0.04)]})
    assert read(model).findings["effusion"].decision == "positive"
    assert [each.faint for each in read(model, min_score=0).findings["effusion"].lesions] == [False, True]


def test_the_cardiothoracic_ratio_is_the_hearts_width_over_the_lungs(tmp_path):
    reader = Reader(write_chest_model(tmp_path / "model"))
    measured = reader.read(FILM).measurements
    assert measured.ctr == pytest.approx((HEART[2] - HEART[0]) / (0.84 - 0.15), abs=0.015)
    assert measured.heart_line[::2] == pytest.approx((HEART[0] * 256, HEART[2] * 256), abs=1.5)
    assert (measured.ctr_magnified, reader.read(FILM, view="AP supine").measurements.ctr_magnified) == (
        False,
        True,
    )
    assert read(write_model(tmp_path / "none", {}, masks={"heart": None})).measurements is None


@pytest.mark.parametrize(
    ("typical", "left", "age", "decision", "named"),
    [
        (0.85, 0.2, None, "positive", "typical"),
        (0.75, 0.2, 50, "positive", None),
        (0.85, 0.0, 50, "positive", None),
        (0.85, 0.2, 6, "positive", None),
        (0.85, 0.2, 50, "uncertain", None),
        (0.05, 0.2, 50, "positive", None),
    ],
)
def test_an_appearance_is_named_only_when_sure_bilateral_and_adult(typical, left, age, decision, named):
    grades, severity = (
        {"typical": typical, "atypical": 1 - typical},
        Severity(lungs={"right": 0.4, "left": left}),
    )
    assert appearance(grades, Finding(decision=decision), severity, age, {"typical": 0.8}) == named


def test_without_a_mask_typical_needs_a_lesion_on_each_side():
    lesions = [Lesion(box=(0, 0, 1, 1), score=0.9, side=side) for side in ("right", "left")]
    pneumonias = (Finding(decision="positive", lesions=lesions[:count]) for count in (1, 2))
    assert [appearance({"typical": 1}, each, None, None, {"typical": 0.8}) for each in pneumonias] == [
        None,
        "typical",
    ]
