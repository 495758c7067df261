import json

import pytest

from hilum import HilumError
from hilum.reading import load_readings


def test_readings_saved_as_one_list_are_refused_with_the_cause(tmp_path):
    path = tmp_path / "readings.json"
    path.write_text(json.dumps([{"source": "a.png", "status": "error", "reason": "empty"}], indent=1))
    with pytest.raises(HilumError, match="line 1: give one reading to a line"):
        list(load_readings(path))
