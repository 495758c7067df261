import numpy as np
import pytest
from evaluation.scoring_phantoms import REFUSED, cohort, manifest, readings, said
from pytest import approx
from scipy import stats

from hilum import HilumError
from hilum.evaluation import evaluate


@pytest.mark.parametrize("films", [18, 90])
def test_each_resample_equals_scoring_copies_of_the_drawn_patients(tmp_path, films):
    rows, findings = cohort(films, types=("ggo", "consolidation"))
    findings[4] = REFUSED
    for film, found in enumerate(
        findings
    ):  # a tie between boxes is broken by their order, which copies change
        for number, lesion in enumerate(found.get("lesions", ())):
            lesion["score"] += film * 1e-5 + number * 1e-7
    figures = evaluate(
        readings(findings), manifest(tmp_path, rows), by=[], resamples=100, seed=3
    ).overall.figures
    checked = set()
    for resample, patients in enumerate(np.random.default_rng(3).integers(films // 3, size=(12, films // 3))):
        drawn = [3 * patient + film for patient in patients for film in range(3)]
        copies = manifest(tmp_path, [rows[film] for film in drawn])
        values = evaluate(
            readings(findings[film] for film in drawn), copies, by=[], resamples=0
        ).overall.values
        shared = [name for name in values if not np.isnan(figures[name].draws[resample])]
        assert {name: figures[name].draws[resample] for name in shared} == approx(
            {n: values[n] for n in shared}
        )
        checked |= set(shared)
    too_few = {name for name in figures if "auc" in name} if films == 18 else set()  # six patients in all
    assert checked >= set(figures) - too_few


def test_copies_of_a_patients_film_do_not_narrow_the_interval(tmp_path):
    def width(copies, patient):
        rows = [{"pneumonia": 1, "patient": patient(n)} for n in range(100) for _ in range(copies)]
        findings = [said(n % 2) for n in range(100) for _ in range(copies)]
        figure = evaluate(readings(findings), manifest(tmp_path, rows)).overall.figures[
            "pneumonia.sensitivity"
        ]
        return figure.high - figure.low

    assert width(1, str) == approx(2 * 1.96 * 0.05, rel=0.1)
    assert width(4, str) == width(1, str)
    assert width(4, lambda n: "") == approx(width(1, str) / 2, rel=0.15)


def test_the_seed_fixes_the_intervals(tmp_path):
    rows, findings = cohort(45)
    truth = manifest(tmp_path, rows)
    first, again, other = (
        evaluate(readings(findings), truth, resamples=100, seed=s).to_dict() for s in (1, 1, 2)
    )
    assert first == again
    assert first["figures"] != other["figures"]


def test_a_perfect_score_on_few_films_is_not_called_certain(tmp_path):
    labels = [1] * 3 + [0] * 20
    figures = evaluate(
        readings(map(said, labels)), manifest(tmp_path, [{"pneumonia": n} for n in labels])
    ).overall.figures
    sensitivity = figures["pneumonia.sensitivity"]
    assert (sensitivity.low, sensitivity.high) == approx(tuple(stats.binomtest(3, 3).proportion_ci()))
    assert (figures["pneumonia.auc"].value, figures["pneumonia.auc"].low) == (1, None)


def test_a_few_patients_give_no_interval(tmp_path):
    rows, findings = cohort(12)
    figures = evaluate(readings(findings), manifest(tmp_path, rows)).overall.figures
    assert {figure.low for figure in figures.values()} == {None}


@pytest.mark.parametrize("options", [{"resamples": -1}, {"resamples": 5}, {"resamples": 10**9}, {"seed": -1}])
def test_senseless_resampling_is_refused(options):
    with pytest.raises(HilumError, match=next(iter(options))):
        evaluate([], "films.csv", **options)
