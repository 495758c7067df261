from statistics import mean, stdev

from evaluation.scoring_phantoms import cohort, manifest, readings, said
from pytest import approx

from hilum.evaluation import evaluate


def test_folds_of_other_films_are_pooled_and_unread_films_still_count(tmp_path):
    rows, findings = cohort(63)
    truth, found = manifest(tmp_path, rows), readings(findings)[:60]
    result = evaluate({"one": found[:30], "two": found[30:]}, truth, resamples=0)
    assert result.overall == evaluate(found, truth, resamples=0).overall
    assert result.overall.counts["missing"] == 3
    aucs = [
        evaluate(part, truth, resamples=0).overall.values["pneumonia.auc"]
        for part in (found[:30], found[30:])
    ]
    assert result.folds["pneumonia.auc"] == approx((mean(aucs), stdev(aucs), min(aucs), max(aucs), 2))
    assert not any("leak" in note for note in result.notes)


def test_a_patient_in_two_folds_is_pointed_out(tmp_path):
    rows, findings = cohort(12)
    found = readings(findings)
    result = evaluate({"one": found[:4], "two": found[4:]}, manifest(tmp_path, rows), resamples=0)
    assert any("several folds: 1" in note for note in result.notes)


def test_folds_on_the_same_films_are_averaged(tmp_path):
    truth = manifest(tmp_path, cohort(60)[0])
    folds = {str(seed): readings(cohort(60, seed)[1]) for seed in range(3)}
    result = evaluate(folds, truth, resamples=100)
    each = [evaluate(fold, truth, resamples=0).overall.values["boxes.ap50"] for fold in folds.values()]
    figure = result.overall.figures["boxes.ap50"]
    assert figure.low < figure.value < figure.high
    assert (figure.value, result.folds["boxes.ap50"].sd) == approx((mean(each), stdev(each)))


def test_a_fold_column_sums_up_one_set_of_readings(tmp_path):
    truth = manifest(tmp_path, [{"pneumonia": 1, "fold": fold} for fold in (1, 1, 2, 2)])
    spread = evaluate(readings(map(said, (1, 1, 1, 0))), truth).folds["pneumonia.sensitivity"]
    assert (spread.mean, spread.min, spread.max) == (0.75, 0.5, 1)
