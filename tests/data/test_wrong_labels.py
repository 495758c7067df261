"""Labels that could land on the wrong film, or be taken for the wrong finding."""

import json
from pathlib import Path

import pytest
from PIL import Image

from hilum.data import read_manifest
from hilum.data.importing import ImportOptions, import_labels

RECTANGLE = {"name": "rect", "x": 1, "y": 1, "width": 9, "height": 9}


@pytest.fixture(autouse=True)
def films(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        Image.new("L", (32, 32)).save(f"{name}.png")


def imported(name, text, out="out.csv", **options):
    Path(name).write_text(text)
    import_labels([name], out, ImportOptions(**options))
    return read_manifest(out).rows


def types(row):
    return row.boxes and [box.type for box in row.boxes], [box.type for box in row.finding_boxes]


def via(*regions):
    images = zip(("a.png", "b.png"), regions, strict=False)
    return json.dumps({name: {"filename": name, "regions": [region]} for name, region in images})


@pytest.mark.parametrize(
    ("columns", "cells", "lesions", "others"),
    [
        ("class", "fracture", [], ["fracture"]),
        ("class", "normal", [], []),
        ("class", "COVID negative", [], []),
        ("class", "ground glass nodule", [], ["ground_glass_nodule"]),
        ("pneumothorax,effusion", "1,0", [], ["pneumothorax"]),
        ("pneumonia,effusion", "1,1", ["opacity"], []),
        ("pneumonia,finding", "1,Klebsiella", ["opacity"], []),
    ],
)
def test_a_tables_box_is_pneumonias_only_if_its_row_says_nothing_else(columns, cells, lesions, others):
    (row,) = imported("boxes.csv", f"file,x0,y0,x1,y1,{columns}\na.png,1,1,9,9,{cells}")
    assert (types(row)[0] or [], types(row)[1]) == (lesions, others)


def test_a_box_without_a_type_among_other_findings_leaves_its_film_unknown():
    text = via(
        *({"shape_attributes": RECTANGLE, "region_attributes": kind} for kind in ({"type": "nodule"}, {}))
    )
    _, row = imported("via.json", text)
    assert (*types(row), row.finding("nodule")) == (None, [], None)
    _, row = imported("via.json", text, rename={"untyped": "opacity"})
    assert types(row) == (["opacity"], [])


def test_a_finding_with_a_question_mark_is_unknown():
    rows = imported("list.csv", "file,finding\na.png,Effusion?|Mass\nb.png,Effusion")
    assert [(row.finding("effusion"), row.finding("mass")) for row in rows] == [(None, True), (True, False)]


def test_manifests_whose_names_begin_alike_have_their_own_masks():
    text = via({"shape_attributes": {"name": "circle", "cx": 9, "cy": 9, "r": 5}})
    masks = {imported("via.json", text, f"films.{name}.csv")[0].opacity_mask for name in ("v1", "v2")}
    assert [mask.is_file() for mask in masks] == [True, True]


@pytest.mark.parametrize(
    ("sheet", "labelled"),
    [
        ("accession,effusion\n12,0\n012,1", {"a.png": False}),
        ("patient,effusion\n7,0\n007,1", {"a.png": False}),
        ("date,effusion\n2024-01-01,1\n2024-01-02,0", {"c.png": False}),
    ],
)
def test_a_row_labels_no_film_of_another_person(tmp_path, sheet, labelled):
    Image.new("L", (32, 32)).save("c.png")
    listed = (
        "file,patient,accession,date\na.png,7,12,2024-01-01\nb.png,8,13,2024-01-01\nc.png,9,14,2024-01-02"
    )
    (tmp_path / "films.csv").write_text(listed)
    rows = imported("sheet.csv", sheet, images=tmp_path / "films.csv")
    assert [(row.path.name, row.finding("effusion")) for row in rows] == [*labelled.items()]
