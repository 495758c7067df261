"""Runs the tutorial notebook's cells in order, as they are written."""

import json
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs/walk-throughs"
CELLS = json.loads((DOCS / "tutorial.ipynb").read_text(encoding="utf-8"))["cells"]


def test_the_notebook_stores_no_output():
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in CELLS)


def test_the_notebook_goes_from_a_folder_to_a_new_finding_and_its_score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = {}
    for cell in CELLS:
        if cell["cell_type"] == "code":
            exec(compile("".join(cell["source"]), cell["id"], "exec"), made)
    assert list(tmp_path.iterdir()) == [tmp_path / "tutorial"]
    assert list(made["table"].status) == ["ok"] * 6
    assert "data:image/" in made["reading"]._repr_html_()
    assert made["auc"].value > 0.9
    before, after = made["reading"], made["reader"].read(made["paths"][1])
    assert "pacemaker" in after.found() and "pacemaker" not in before.findings
    assert after.pneumonia.probability == pytest.approx(before.pneumonia.probability, abs=0.01)
