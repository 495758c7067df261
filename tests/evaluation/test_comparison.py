import pytest
from evaluation.scoring_phantoms import cohort, manifest, readings, said
from pytest import approx
from scipy import stats

from hilum import HilumError
from hilum.evaluation import compare, evaluate


def test_the_paired_test_agrees_with_mcnemars_where_separate_intervals_overlap(tmp_path):
    truth = manifest(tmp_path, [{"pneumonia": 1}] * 400)
    first = evaluate(readings(map(said, [1] * 200 + [1] * 26 + [0] * 14 + [0] * 160)), truth, resamples=4000)
    second = evaluate(readings(map(said, [1] * 200 + [0] * 26 + [1] * 14 + [0] * 160)), truth, resamples=4000)
    difference = compare(first, second).overall["pneumonia.sensitivity"]
    assert difference.value == approx(12 / 400)
    assert difference.p == approx(stats.chi2.sf((26 - 14) ** 2 / (26 + 14), 1), abs=0.015)
    assert difference.high - difference.low < (difference.first.high - difference.first.low) * 0.7


def test_a_reader_does_not_differ_from_itself_and_beats_a_guesser(tmp_path):
    truth = manifest(tmp_path, cohort(150)[0])
    good, again, guesser = (
        evaluate(readings(cohort(150, skill=s)[1]), truth, resamples=200) for s in (1, 1, 0)
    )
    assert {(each.value, each.p) for each in compare(good, again).overall.values()} == {(0, 1)}
    better = compare(good, guesser)
    assert better.overall["pneumonia.auc"].p < 0.02
    assert better.by["source"]["a"]["pneumonia.auc"].low > 0


def test_readers_on_other_films_or_resamples_cannot_be_paired(tmp_path):
    rows, findings = cohort(12)
    truth = manifest(tmp_path, rows)
    for options in ({"seed": 1}, {"where": {"source": "a"}}):
        with pytest.raises(HilumError, match="same films"):
            compare(evaluate(readings(findings), truth), evaluate(readings(findings), truth, **options))
