import json
import os
import shutil

import numpy as np
import pydicom
import pytest
from PIL import Image

import hilum


@pytest.fixture(scope="module")
def ward(shared, tmp_path_factory, hilum_command):
    """A folder of real films and bad files, and the result of reading it with the shipped model."""
    home = tmp_path_factory.mktemp("read")
    (home / "ward/deep").mkdir(parents=True)
    dataset = pydicom.dcmread(min((shared / "films/rsna").iterdir()))
    dataset.PatientName, dataset.PatientID = "Secret^Name", "SECRET123"
    dataset.save_as(home / "ward/a.dcm")
    shutil.copy(home / "ward/a.dcm", home / "ward/deep" / os.fsdecode(b"caf\xe9"))
    (home / "ward/cut.dcm").write_bytes((home / "ward/a.dcm").read_bytes()[:900])
    Image.new("L", (300, 300)).save(home / "ward/blank.png")
    (home / "ward/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
    formats = ["--format", "png,html,csv", "--format", "embedding,coco,siim"]
    return home, hilum_command("read", "ward", "--out", "out", *formats, cwd=home)


def lines(folder):
    return [json.loads(line) for line in (folder / "readings.jsonl").read_text().splitlines()]


def test_a_bad_file_costs_its_own_line_and_exit_status_1(ward):
    home, result = ward
    assert result.returncode == 1
    assert [(line["source"], line["status"]) for line in lines(home / "out")] == [
        ("ward/a.dcm", "ok"),
        ("ward/blank.png", "unsuitable"),
        ("ward/cut.dcm", "error"),
        ("ward/deep/caf\\xe9", "ok"),
    ]
    for words in (" cut.dcm: ", " blank.png: ", "Skipped 1 other file", "not for patient care"):
        assert words in result.stdout


def test_the_command_gives_what_python_gives(ward):
    home, _ = ward
    line, reading = lines(home / "out")[0], hilum.read(home / "ward/a.dcm")
    assert line["pneumonia"]["probability"] == pytest.approx(reading.pneumonia.probability, abs=1e-4)
    assert (np.array(Image.open(home / "out" / line["masks"]["lungs"])) != reading.lungs).mean() < 1e-4
    np.testing.assert_allclose(np.load(home / "out/embeddings.npy")[0], reading.embedding, atol=1e-3)


def test_a_split_of_a_manifest_exits_0_and_no_output_names_a_patient(ward, hilum_command):
    home, first = ward
    rows = "ward/a.dcm,SECRET1,test\nward/blank.png,SECRET2,test\nward/cut.dcm,SECRET3,val\n"
    (home / "films.csv").write_text("file,patient,split\n" + rows)
    formats = ["--format", "html,csv,coco,siim"]
    result = hilum_command("read", "films.csv", "--split", "test", "--out", "out/split", *formats, cwd=home)
    assert (result.returncode, len(lines(home / "out/split"))) == (0, 2)
    written = [path.read_bytes() for path in (home / "out").rglob("*") if path.is_file()]
    for output in (*written, *((each.stdout + each.stderr).encode() for each in (first, result))):
        assert b"secret" not in output.lower()


def test_a_name_that_the_terminal_cannot_show_is_spelt_out(tmp_path, monkeypatch, hilum_command):
    Image.new("L", (300, 300)).save(tmp_path / "胸.png")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    result = hilum_command("read", ".", "--out", "out", cwd=tmp_path, process=True)
    assert (result.returncode, "\\u80f8.png" in result.stdout) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["wrad"], "no such file"),
        (["ward", "--format", "pdf"], "png, dicom, html"),
        (["ward", "--min-score", "30"], "0 to 1"),
        (["ward", "--model", "nowhere"], "not a model folder"),
        (["ward", "--weight", "1", "--weight", "2"], "one weight"),
        (["ward", "--out", "ward/a.dcm"], "is a file"),
    ],
)
def test_wrong_usage_exits_2_and_writes_nothing(ward, hilum_command, arguments, message):
    home, _ = ward
    result = hilum_command("read", "--out", "unused", *arguments, cwd=home)
    assert (result.returncode, message in result.stderr, (home / "unused").exists()) == (2, True, False)
