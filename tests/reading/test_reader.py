"""The shipped model on real films."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import hilum
from hilum.data import read_manifest
from hilum.film import load_mask
from hilum.model.folder import CARD, GRAPH, SHIPPED


@pytest.fixture(scope="module")
def reader():
    return hilum.Reader()


@pytest.fixture(scope="module")
def chests(shared, reader):
    rows = [row for row in read_manifest(shared / "films/films.csv") if row.label("frontal") == "1"]
    return list(zip(rows, reader.read_many(row.path for row in rows), strict=True))


@pytest.fixture(scope="module")
def sick(shared, reader):
    """The reading of a film that is not square, with lesions."""
    reading = reader.read(shared / "films/hannover/00870a9c.png")
    assert reading.lesions
    assert reading.width != reading.height
    return reading


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def test_real_chests_pass_and_pneumonias_rank_above_the_rest(chests):
    assert np.mean([reading.status == "ok" and not reading.corrections for _, reading in chests]) >= 0.99
    known = [(row.label("pneumonia"), r.pneumonia.probability) for row, r in chests if row.label("pneumonia")]
    assert roc_auc_score(*zip(*known, strict=True)) > 0.87


def test_lungs_match_the_true_masks(chests):
    scores = [
        dice(r.lungs, cv2.resize(load_mask(row.lung_mask).view(np.uint8), (r.width, r.height)) > 0)
        for row, r in chests
        if row.lung_mask
    ]
    assert np.mean(scores) > 0.95


def test_severity_is_that_of_the_masks(chests):
    for _, reading in chests:
        assert not (reading.opacity & ~reading.lungs).any()
        assert reading.severity.involved == pytest.approx(
            reading.opacity.sum() / reading.lungs.sum(), abs=0.02
        )
        assert sum(reading.classes["grade"].values()) == pytest.approx(1, abs=1e-4)


def test_laterals_and_limbs_are_refused_by_their_pixels(shared, reader):
    for path in [*(shared / "films/not_frontal").iterdir(), *(shared / "dicom/not_chest").iterdir()]:
        reading = reader.read(hilum.Film(hilum.load(path).pixels))
        assert (reading.status, reading.pneumonia, reading.lungs) == ("unsuitable", None, None), path.name
        assert reading.reason


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (np.zeros((500, 500)), "blank"),
        (np.full((500, 500), 0.7), "blank"),
        (np.eye(20), "too small"),
        (np.random.default_rng(0).random((500, 500)), "frontal chest"),
    ],
)
def test_what_shows_nothing_is_refused(reader, pixels, reason):
    assert reason in reader.read(hilum.Film(pixels.astype(np.float32))).reason


@pytest.mark.parametrize(("turns", "negative"), [(1, False), (2, False), (3, True), (0, True)])
def test_a_turned_or_negative_film_is_set_right_and_says_so(reader, sick, turns, negative):
    pixels = np.rot90(1 - sick.film.pixels if negative else sick.film.pixels, turns)
    reading = reader.read(hilum.Film(pixels))
    assert len(reading.corrections) == bool(turns) + negative
    assert reading.pneumonia.probability == pytest.approx(sick.pneumonia.probability, abs=0.02)
    assert dice(reading.lungs, np.rot90(sick.lungs, turns)) > 0.99
    assert reading.severity.lungs == pytest.approx(sick.severity.lungs, abs=0.03)


def test_size_follows_the_spacing_of_rows_and_columns(reader, sick):
    lesion = reader.read(replace(sick.film, spacing=(0.5, 0.6))).lesions[0]
    x0, y0, x1, y1 = lesion.box
    assert lesion.size_mm == pytest.approx(((x1 - x0) * 0.6, (y1 - y0) * 0.5), abs=0.1)
    assert (sick.lesions[0].size_mm, sick.sizes_at) == (None, None)


def test_sizes_are_in_the_patient_only_where_the_magnification_is_known(reader, sick):
    plain, known = (
        reader.read(replace(sick.film, spacing=(0.5, 0.5), magnification=m)) for m in (None, 1.25)
    )
    assert (plain.sizes_at, known.sizes_at) == ("detector", "patient")
    assert known.lesions[0].size_mm == pytest.approx(np.divide(plain.lesions[0].size_mm, 1.25), abs=0.1)


def test_the_least_score_changes_only_the_length_of_lesions(reader, sick):
    fewer = hilum.Reader(min_score=sick.lesions[-1].score + 1e-3).read(sick.film)
    assert fewer.lesions == sick.lesions[:-1]
    assert fewer.without_lesions().to_json() == reader.read(sick.film).without_lesions().to_json()
    assert np.array_equal(fewer.opacity, sick.opacity)


def test_a_least_score_of_0_only_adds_faint_lesions(reader):
    usual = reader.read(Path(hilum.__file__).parent / "sample/synthetic-chest.dcm")
    more = hilum.Reader(min_score=0).read(usual.source)
    assert len(more.lesions) > len(usual.lesions)
    assert more.without_faint_lesions().to_json() == usual.to_json()
    assert np.array_equal(more.opacity, usual.opacity)


def test_a_folder_is_not_a_list_of_films(reader, tmp_path):
    with pytest.raises(hilum.HilumError, match="takes a list"):
        reader.read_many(tmp_path)


def test_reading_imports_no_torch(shared):
    script = "import hilum, sys; assert hilum.read(sys.argv[1]).status == 'ok' and 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script, shared / "dicom/RG1_J2KI"]).returncode == 0


def test_the_shipped_model_is_small_and_gives_no_triage(reader):
    assert sum(file.stat().st_size for file in (SHIPPED / "default").iterdir()) < 40e6
    assert list(reader.card.classes) == ["grade"]


@pytest.mark.parametrize(("name", "message"), [(CARD, "is damaged"), (GRAPH, "cannot be opened")])
def test_a_damaged_model_is_named(tmp_path, name, message):
    folder = shutil.copytree(SHIPPED / "default", tmp_path / "model")
    (folder / name).write_text("{}")
    with pytest.raises(hilum.HilumError, match=message):
        hilum.Reader(folder)
