import json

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
