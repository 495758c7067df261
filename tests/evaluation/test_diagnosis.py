import numpy as np
import pytest
from evaluation.scoring_phantoms import GRADES, REFUSED, cohort, manifest, readings, said
from pytest import approx
from sklearn import metrics
from sklearn.calibration import calibration_curve

from hilum import HilumError
from hilum.evaluation import evaluate, worst_cases


def score(folder, rows, findings, **options):
    return evaluate(readings(findings), manifest(folder, rows), **{"resamples": 0} | options)


def test_pneumonia_figures_equal_scikit_learns(tmp_path):
    rows, findings = cohort(300)
    result = score(tmp_path, rows, findings)
    truth = np.array([row["pneumonia"] for row in rows])
    probability = np.array([found["pneumonia"]["probability"] for found in findings])
    called = probability >= 0.4
    expected = {
        "auc": metrics.roc_auc_score(truth, probability),
        "sensitivity": metrics.recall_score(truth, called),
        "specificity": metrics.recall_score(truth, called, pos_label=0),
        "precision": metrics.precision_score(truth, called),
        "f1": metrics.f1_score(truth, called),
        "accuracy": metrics.accuracy_score(truth, called),
        "brier": metrics.brier_score_loss(truth, probability),
    }
    assert {name: result.overall.values[f"pneumonia.{name}"] for name in expected} == approx(expected)
    alarms, hits, _ = metrics.roc_curve(truth, probability, drop_intermediate=False)
    curve = result.details["pneumonia"]["roc"]["pneumonia"]
    assert curve["false_positive_rate"] == approx(alarms[1:], abs=1e-5)
    assert curve["sensitivity"] == approx(hits[1:], abs=1e-5)


def test_calibration_equals_scikit_learns_bins(tmp_path):
    random = np.random.default_rng(0)
    probability = random.random(200)
    truth = random.random(200) < probability**2
    result = score(tmp_path, [{"pneumonia": int(each)} for each in truth], map(said, probability))
    frequency, confidence = calibration_curve(truth, probability, n_bins=10)
    films = np.histogram(probability, 10, (0, 1))[0]
    assert result.overall.values["pneumonia.ece"] == approx(
        np.average(abs(frequency - confidence), weights=films)
    )
    assert result.details["pneumonia"]["reliability"]["frequency"] == approx(frequency, abs=1e-5)


def test_class_figures_equal_scikit_learns(tmp_path):
    rows, findings = cohort(300)
    result = score(
        tmp_path, rows, findings, groupings=["grade=typical/atypical", "Grade=typical+indeterminate"]
    )
    truth = np.array([GRADES.index(row["grade"]) for row in rows])
    probabilities = np.array([list(found["classes"]["grade"].values()) for found in findings])
    called, two = probabilities.argmax(axis=1), np.isin(truth, [1, 3])
    share = probabilities[:, 1] / probabilities[:, [1, 3]].sum(axis=1)
    expected = {
        "auc": metrics.roc_auc_score(truth, probabilities, multi_class="ovr"),
        "accuracy": metrics.accuracy_score(truth, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, called),
        "f1": metrics.f1_score(truth, called, average="macro"),
        "brier": metrics.brier_score_loss(truth, probabilities),
        "typical.auc": metrics.roc_auc_score(truth == 1, probabilities[:, 1]),
        "atypical.precision": metrics.precision_score(truth == 3, called == 3),
        "typical_vs_atypical.auc": metrics.roc_auc_score(truth[two] == 1, share[two]),
        "typical+indeterminate_vs_rest.auc": metrics.roc_auc_score(
            np.isin(truth, [1, 2]), probabilities[:, 1:3].sum(axis=1)
        ),
    }
    assert {name: result.overall.values[f"grade.{name}"] for name in expected} == approx(expected)
    confusion = result.details["grade"]["confusion"]
    assert [[confusion[a][b] for b in GRADES] for a in GRADES] == metrics.confusion_matrix(
        truth, called
    ).tolist()


def test_refusing_the_hard_films_does_not_raise_sensitivity(tmp_path):
    rows = [{"pneumonia": ill} for ill in (1, 1, 1, 1, 0, 0)]
    failed = {"status": "error", "reason": "truncated"}
    result = score(tmp_path, rows, [said(0.9), REFUSED, failed, None, said(0.1), REFUSED])
    sensitivity = result.overall.figures["pneumonia.sensitivity"]
    assert (sensitivity.value, sensitivity.answered_only, sensitivity.films, sensitivity.unanswered) == (
        0.25,
        1,
        4,
        3,
    )
    assert result.overall.values["pneumonia.specificity"] == 0.5
    assert result.overall.values["pneumonia.auc"] == 1
    worst_case = metrics.roc_auc_score([1, 1, 1, 1, 0, 0], [0.9, -1, -1, -1, 0.1, 2])
    assert result.overall.values["pneumonia.auc_worst_case"] == approx(worst_case)
    assert result.overall.counts == {
        "films": 6,
        "patients": 6,
        "ok": 2,
        "unsuitable": 2,
        "error": 1,
        "missing": 1,
    }
    assert result.details["pneumonia"]["confusion"]["positive"]["no answer"] == 3
    assert "2 films refused, 1 film with an error, 1 film without a reading" in result.notes[0]


def test_uncertain_films_count_by_their_side_of_the_threshold_and_are_shown(tmp_path):
    doubt = {"threshold": 0.3, "decision": "uncertain"}
    findings = [said(0.9, decision="positive"), said(0.35, **doubt), said(0.25, **doubt), said(0.1)]
    result = score(tmp_path, [{"pneumonia": ill} for ill in (1, 1, 1, 0)], findings)
    values = result.overall.values
    assert values["pneumonia.sensitivity"] == approx(2 / 3)
    assert (values["pneumonia.sensitivity_if_sure"], values["pneumonia.uncertain"]) == (1, 0.5)
    assert result.details["pneumonia"]["confusion"]["positive"]["uncertain"] == 2


def test_refusing_a_lateral_is_right_and_counts_nowhere_else(tmp_path):
    rows = [{"frontal": frontal, "pneumonia": 1} for frontal in (1, 1, 1, 1, 0, 0)]
    figures = score(tmp_path, rows, [said(0.9)] * 3 + [REFUSED, REFUSED, said(0.1)]).overall.figures
    shown = {name: (figures[name].value, figures[name].films) for name in figures}
    assert shown["frontal.passed"] == shown["pneumonia.sensitivity"] == (0.75, 4)
    assert shown["frontal.others_refused"] == (0.5, 2)


def test_any_column_is_scored_in_any_letter_case_and_an_unknown_class_is_a_miss(tmp_path):
    rows = [{"Cause": label} for label in ("Viral", "bacterial", "fungal")]
    findings = [{"classes": {"cause": {"viral": p, "Bacterial": 1 - p}}} for p in (0.9, 0.2, 0.6)]
    result = score(tmp_path, rows, findings)
    assert result.overall.values["cause.accuracy"] == approx(2 / 3)
    assert any("no class for: fungal" in note for note in result.notes)


@pytest.mark.parametrize(
    ("grouping", "cause"),
    [
        ("grade", "not a grouping"),
        ("grade=typical/typical", "not a grouping"),
        ("grade=odd", "no class 'odd'"),
    ],
)
def test_a_wrong_grouping_is_named(tmp_path, grouping, cause):
    with pytest.raises(HilumError, match=cause):
        score(tmp_path, *cohort(5), groupings=[grouping])


@pytest.mark.parametrize(("classes", "cells"), [("no yes", "No N Y yes NA ?"), ("0 1", "0 0.0 1.0 1 NA -")])
def test_a_column_of_ones_own_is_scored_as_it_is_trained(tmp_path, classes, cells):
    no, yes = classes.split()
    findings = [{"classes": {"own": {no: 1 - chance, yes: chance}}} for chance in (0.1, 0.7, 0.6, 0.9, 0, 1)]
    values = score(tmp_path, [{"own": cell} for cell in cells.split()], findings).overall.values
    assert (values["own.accuracy"], values["own.auc"]) == approx((0.75, 0.75))


def test_a_grade_stands_in_for_a_missing_pneumonia_and_never_overrules_one(tmp_path):
    rows = [{"grade": grade} for grade in GRADES] + [{"grade": "atypical", "pneumonia": 0}]
    probability = [0.6, 0.9, 0.2, 0.7, 0.1]
    result = score(tmp_path, rows, map(said, probability))
    assert result.overall.values["pneumonia.auc"] == approx(
        metrics.roc_auc_score([0, 1, 1, 1, 0], probability)
    )
    assert any("from the grade on 4 films" in note for note in result.notes)
    assert [mistake.case.row.file for mistake in worst_cases(result)["Pneumonia missed"]] == ["2.png"]


def test_grades_that_disagree_on_pneumonia_are_no_truth(tmp_path):
    rows = [{"file": "0.png", "grade": grade} for grade in ("negative", "typical")]
    with pytest.raises(HilumError, match="different values of pneumonia"):
        score(tmp_path, rows, [said(0.5)])
