import csv
import json
from pathlib import Path

import pydicom
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from read_phantoms import PhantomReader, chest_reading, phantom_reading, save_film

import hilum
from hilum.data import Box, Row, write_manifest
from hilum.reading import Lesion
from hilum.workflows.read import batch


@pytest.fixture(autouse=True)
def phantom_reader(tmp_path, monkeypatch, same_process):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batch, "Reader", PhantomReader)


def submission():
    rows = list(csv.reader(Path("out/submission.csv").read_text().splitlines()))
    assert rows[0] == ["id", "PredictionString"]
    return dict(rows[1:])


def test_coco_results_score_against_the_exported_manifest(hilum_command):
    save_film(Path("a/x.png"))
    save_film(Path("b/x.png"), size=(400, 320))
    save_film(Path("c.png"), 0.1)
    boxes = {
        "c.png": [],
        "b/x.png": [[60, 192, 140, 256, "opacity"]],
        "a/x.png": [[30, 96, 70, 128, "opacity"]],
    }
    with Path("films.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "boxes"), *((name, json.dumps(b)) for name, b in boxes.items())])
        file.write(f"{save_film(Path('unboxed.png'))},\n")
    assert hilum_command("data", "export", "films.csv", "--out", "truth.json").returncode == 0
    (note,) = hilum.read_batch("films.csv", "out", formats="coco").notes
    assert "leaves out 1 film" in note
    truth = COCO("truth.json")
    scoring = COCOeval(truth, truth.loadRes("out/coco-results.json"), "bbox")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_each_findings_boxes_score_against_the_export_under_its_own_category(monkeypatch, hilum_command):
    monkeypatch.setattr(PhantomReader, "read", lambda *_, **__: chest_reading(mass=0.9, pneumonia=0.9))
    others = [Box(130, 32, 180, 64, "pneumothorax"), Box(40, 48, 60, 72, "mass")]
    boxed = Row.of(save_film(Path("a.png")), boxes=[Box(30, 96, 70, 128, "opacity")], finding_boxes=others)
    write_manifest("films.csv", [boxed, Row.of(save_film(Path("unboxed.png")))])
    assert hilum_command("data", "export", "films.csv", "--out", "truth.json").returncode == 0
    hilum.read_batch("films.csv", "out", formats="coco")
    truth = COCO("truth.json")
    scoring = COCOeval(truth, truth.loadRes("out/coco-results.json"), "bbox")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert len(truth.anns) == 3 and scoring.stats[0] == pytest.approx(1)


@pytest.mark.parametrize(("true", "category"), [("opacity", 1), ("ggo", 2), ("consolidation", 2)])
def test_a_typed_lesion_is_an_opacity_where_the_truth_has_no_types(monkeypatch, true, category):
    typed = phantom_reading(lesions=(Lesion(box=(30, 96, 70, 128), score=0.9, type="ggo"),))
    monkeypatch.setattr(PhantomReader, "read", lambda *_, **__: typed)
    write_manifest("films.csv", [Row.of(save_film(Path("a.png")), boxes=[Box(30, 96, 70, 128, true)])])
    hilum.read_batch("films.csv", "out", formats="coco")
    (result,) = json.loads(Path("out/coco-results.json").read_text())
    assert result["category_id"] == category


def test_coco_results_hold_every_film_if_none_is_labelled():
    hilum.read_batch([save_film(Path("a.png")), save_film(Path("b.png"))], "out", formats="coco")
    results = json.loads(Path("out/coco-results.json").read_text())
    assert [result["bbox"] for result in results] == [[30, 96, 40, 32]] * 2


def test_a_submission_has_a_row_for_each_film_and_the_mean_for_each_study():
    save_film(Path("a.png"), 0.9)
    save_film(Path("b.png"), 0.1)
    Path("films.csv").write_text("file,Study\na.png,s1\nb.png,s1\ngone.png,s2\n")
    assert hilum.read_batch("films.csv", "out", formats="siim").notes == ()
    grades = "negative {0} 0 0 1 1 typical {0} 0 0 1 1 indeterminate {1} 0 0 1 1 atypical {1} 0 0 1 1"
    assert submission() == {
        "a_image": "opacity 0.900000 30.0 96.0 70.0 128.0 none 0.100000 0 0 1 1",
        "b_image": "none 0.900000 0 0 1 1",
        "gone_image": "none 0.000000 0 0 1 1",
        "s1_study": grades.format("0.500000", "0.000000"),
        "s2_study": grades.format("0.000000", "0.000000"),
    }


def test_a_study_comes_from_kaggles_folders_or_the_header_or_is_said_to_be_unknown(shared):
    save_film(Path("test/00188a671292/3eb5a506ccf3/3dcdfc352a06.png"))
    save_film(Path("test/loose.png"))
    dicom = shared / "dicom/dx-implicit-vr.dcm"
    (note,) = hilum.read_batch(["test", dicom], "out", formats="siim").notes
    studies = [row.removesuffix("_study") for row in submission() if row.endswith("_study")]
    assert studies == ["00188a671292", "loose", pydicom.dcmread(dicom).StudyInstanceUID]
    assert "1 film" in note
