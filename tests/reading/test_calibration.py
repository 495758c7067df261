from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from hilum import HilumError, Reader
from hilum.data import Box, Row, read_manifest, write_manifest
from hilum.reading import calibration
from hilum.reading.calibration import calibrate, fit_scaling, into_gap, threshold_for, uncertain_band
from hilum.reading.card import SHIPPED, load_card
from hilum.reading.detections import Detections
from hilum.reading.model import copy_model
from hilum.reading.probability import softmax


def test_scaling_matches_logistic_regression():
    random = np.random.default_rng(0)
    margin = random.normal(0, 4, 3000)
    truth = (random.random(3000) < 1 / (1 + np.exp(1 - 0.4 * margin))).astype(int)
    logits = np.stack([np.zeros(3000), margin], 1)
    expected = LogisticRegression(C=1e6).fit(margin[:, None], truth).predict_proba(margin[:, None])
    assert softmax(logits, fit_scaling(logits, truth)) == pytest.approx(expected, abs=0.005)


@given(st.integers(10, 500), st.floats(0.5, 0.99))
def test_the_threshold_is_the_highest_that_gives_the_sensitivity(count, sensitivity):
    positives = np.random.default_rng(count).uniform(0.01, 1, count)
    threshold = threshold_for(sensitivity, positives)
    assert (positives >= threshold).mean() >= sensitivity - 1e-9 > (positives >= threshold + 1e-4).mean()


def test_well_parted_films_do_not_put_the_threshold_among_the_sure_pneumonias():
    assert into_gap(0.99, np.array([0.001, 0.01])) == 0.5
    assert into_gap(0.6, np.array([0.01, 0.55, 0.9])) == 0.6


def test_the_band_holds_few_films_of_the_hardest_source():
    random = np.random.default_rng(0)
    hard, easy = random.beta(4, 4, 500), random.beta(0.1, 0.1, 5000)
    low, high = uncertain_band(0.4, np.concatenate([hard, easy]), ["hard"] * 500 + ["easy"] * 5000)
    assert low < 0.4 < high
    assert 0.1 < ((low < hard) & (hard < high)).mean() < 0.15


def test_the_command_refits_for_a_site_and_refuses_too_few_films(tmp_path, shared, hilum_command):
    rows = [
        row.updated(split=None) for row in read_manifest(shared / "films/films.csv") if row.label("pneumonia")
    ]
    write_manifest(tmp_path / "site.csv", rows)
    result = hilum_command(
        "calibrate", tmp_path / "site.csv", "--sensitivity", 0.7, "--out", tmp_path / "site"
    )
    assert result.returncode == 0, result.stderr
    reader = Reader(tmp_path / "site")
    sick = [r.pneumonia for r in reader.read_many(row.path for row in rows if row.label("pneumonia") == "1")]
    assert 0.7 <= np.mean([each.probability >= each.threshold for each in sick]) < 0.7 + 1.5 / len(sick)
    assert reader.name != Reader().name

    write_manifest(tmp_path / "few.csv", [*rows[:5], *(row.updated(synthetic=1) for row in rows[5:])])
    refused = hilum_command("calibrate", tmp_path / "few.csv", "--out", tmp_path / "few")
    assert (refused.returncode, (tmp_path / "few").exists()) == (2, False)
    assert "needs 10 readable films" in refused.stderr


def test_an_ensembles_own_decision_reaches_the_sensitivity(tmp_path, shared):
    """Its models disagree, as one is shown the films after CLAHE."""
    card, source = load_card(SHIPPED / "default"), tmp_path / "ensemble"
    changes = {
        "graders/a": {},
        "graders/b": {"input": card.input.model_copy(update={"streams": (("clahe",),)}), "screens": False},
    }
    for name, change in changes.items():
        copy_model(SHIPPED / "default", source / name)
        card.model_copy(update=change).save(source / name)
    (source / "graders/members.txt").write_text("a\nb\n")
    (source / "members.txt").write_text("graders\n")
    rows = [row for row in read_manifest(shared / "films/films.csv") if row.source == "rsna"]
    before = Reader(source).name

    fitted = calibrate(rows, tmp_path / "site", source, sensitivity=0.7).calibration
    readings = Reader(tmp_path / "site").read_many(row.path for row in rows if row.label("pneumonia") == "1")
    sick = [reading.pneumonia for reading in readings]
    assert {each.threshold for each in sick} == {fitted.threshold}
    seventh_lowest = sorted(each.probability for each in sick)[6]
    assert (len(sick), seventh_lowest - fitted.threshold) == (20, pytest.approx(0.5e-4, abs=0.51e-4))
    first, second = (load_card(tmp_path / "site" / name).calibration for name in changes)
    assert first.scalings["pneumonia"] != second.scalings["pneumonia"]
    assert first.lesion_threshold == second.lesion_threshold != card.lesion_threshold
    assert Reader(source).name == before != Reader(tmp_path / "site").name
    with pytest.raises(HilumError, match="already holds a model"):
        calibrate(rows, source, source)


def test_the_command_does_not_choose_among_several_models(tmp_path, hilum_command):
    result = hilum_command("calibrate", "films.csv", "--model", "a", "--model", "b", "--out", tmp_path)
    assert (result.returncode, "members.txt" in result.stderr) == (2, True)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Rows of 20 films that need not exist: film N has the margin N - 10, and one box."""

    def see(ensemble, rows, progress):
        found = Detections(np.array([[0.0, 0, 9, 9]]), np.array([0.9]))
        margins = (np.array([0, int(row.path.stem) - 10.0]) for row in rows)
        return [
            calibration._Seen(r, [{"class.pneumonia": m}], found) for r, m in zip(rows, margins, strict=True)
        ]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(calibration, "_see", see)
    return [Row.of(f"{number}.png", pneumonia=int(number >= 10)) for number in range(20)]


def test_a_film_with_several_rows_counts_once_with_all_its_labels(site):
    again = [row.updated(file=Path(row.file).absolute(), boxes=[Box(0, 0, 9, 9)]) for row in site[10:]]
    once = calibrate([*site[:10], *again], Path("once")).calibration
    assert calibrate([*site, *again, *site[:3]], Path("twice")).calibration == once
    assert once.films == 20
    with pytest.raises(HilumError, match="has 5 and 5"):
        calibrate(site[5:15] * 2, Path("few"))
    with pytest.raises(HilumError, match=r"0\.png has the labels 0 and 1 in the column pneumonia"):
        calibrate([*site, site[0].updated(pneumonia=1)], Path("torn"))


@pytest.mark.parametrize("origin", ["person", "model"])
def test_boxes_that_a_model_proposed_do_not_set_the_lesion_threshold(site, origin):
    rows = [row.updated(boxes=[Box(0, 0, 9, 9, origin=origin)]) for row in site]
    fitted = calibrate(rows, Path("out")).lesion_threshold
    assert (fitted == load_card(SHIPPED / "default").lesion_threshold) == (origin == "model")


def test_nor_do_the_boxes_of_a_transferred_mask_that_nobody_checked(site):
    rows = [row.updated(boxes=[Box(0, 0, 9, 9)], mask_origin="transferred") for row in site]
    fitted = calibrate(rows, Path("out")).lesion_threshold
    assert fitted == load_card(SHIPPED / "default").lesion_threshold


@pytest.mark.parametrize(
    ("file", "message"), [("out", "is a file"), ("out/guide/card.json", "holds a model")]
)
def test_what_is_in_the_way_is_refused_before_the_work(site, file, message):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).touch()
    with pytest.raises(HilumError, match=message):
        calibrate(site, Path("out"))


def test_the_command_fits_on_no_patient_of_the_test_split(tmp_path, hilum_command):
    (tmp_path / "films.csv").write_text("file,patient,split,pneumonia\na.png,p17,val,1\nb.png,p17,test,1\n")
    result = hilum_command("calibrate", "films.csv", "--out", "out", cwd=tmp_path)
    assert (result.returncode, "a.png" in result.stderr, "p17" in result.stderr) == (2, True, False)
    assert "also in the split test" in result.stderr
