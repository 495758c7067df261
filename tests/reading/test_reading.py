import json

import numpy as np
import pytest

from hilum import HilumError
from hilum.reading import Orientation, Reading, load_readings


def test_readings_saved_as_one_list_are_refused_with_the_cause(tmp_path):
    path = tmp_path / "readings.json"
    path.write_text(json.dumps([{"source": "a.png", "status": "error", "reason": "empty"}], indent=1))
    with pytest.raises(HilumError, match="line 1: give one reading to a line"):
        list(load_readings(path))


def test_fields_that_this_release_does_not_know_are_kept():
    lesion = {"box": [1.0, 2.0, 3.0, 4.0], "score": 0.5, "type": "effusion", "volume_ml": 300}
    line = {
        "source": "a.png",
        "site": {"ward": 7},
        "findings": {"effusion": {"size": "large", "lesions": [lesion]}},
    }
    written = json.loads(Reading.model_validate_json(json.dumps(line)).to_json())
    assert {key: written[key] for key in line} == line


def test_a_reading_without_findings_has_its_pneumonia_among_them():
    lesions = [{"box": [1, 2, 3, 4], "score": score} for score in (0.5, 0.1)]
    reading = Reading(
        source="a.png",
        pneumonia={"probability": 0.9, "decision": "positive"},
        lesions=lesions,
        lesion_threshold=0.3,
        corrections=["turned 90° clockwise", "inverted from a negative"],
    )
    assert (reading.priority, reading.findings["pneumonia"].probability) == ("urgent", 0.9)
    assert [lesion.faint for lesion in reading.lesions] == [False, True]
    assert reading.orientation == Orientation(turns=3, inverted=True)
    assert Reading.model_validate_json(reading.to_json()) == reading


def test_an_edit_to_only_one_of_pneumonias_two_copies_is_refused(tmp_path):
    lesions = [{"box": [1, 2, 3, 4], "score": 0.5}]
    line = json.loads(Reading(source="a.png", pneumonia={"probability": 0.9}, lesions=lesions).to_json())
    for edit, key in (
        ({"pneumonia": {"probability": 0.1}}, "pneumonia.probability"),
        ({"lesions": []}, "lesions"),
    ):
        (path := tmp_path / "readings.jsonl").write_text(json.dumps(line | edit), encoding="utf-8-sig")
        with pytest.raises(HilumError, match=f"{key} differs from findings.pneumonia"):
            list(load_readings(path))


def test_another_readers_names_lesions_and_masks_are_understood():
    reading = Reading(
        source="a.png",
        findings={"Pleural Effusion": {"decision": "positive"}, "Pneumonia": {"probability": 0.2}},
        lesions=[{"box": [1, 2, 3, 4], "score": 0.5}],
        lungs=np.ones((2, 2), bool),
    )
    assert (list(reading.findings), reading.priority) == (["effusion", "pneumonia"], "urgent")
    assert (reading.pneumonia.probability, len(reading.lesions), reading.lungs.shape) == (0.2, 1, (2, 2))
    with pytest.raises(ValueError, match="names for the same one"):
        Reading(source="a.png", findings={"edema": {}, "Oedema": {}})
