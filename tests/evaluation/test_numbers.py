import numpy as np
from evaluation.scoring_phantoms import cohort, manifest, readings
from pytest import approx
from scipy import stats

from hilum.evaluation import evaluate


def test_severity_figures_equal_scipys(tmp_path):
    rows, findings = cohort(60)
    values = evaluate(readings(findings), manifest(tmp_path, rows), resamples=0).overall.values
    extent, brixia = (np.array([row[column] for row in rows]) for column in ("extent", "brixia"))
    given, involved = (np.array([f["severity"][name] for f in findings]) for name in ("extent", "involved"))
    expected = {
        "extent.error": abs(given - extent).mean(),
        "extent.bias": (given - extent).mean(),
        "extent.pearson": stats.pearsonr(given, extent).statistic,
        "extent.spearman": stats.spearmanr(given, extent).statistic,
        "brixia.involved_pearson": stats.pearsonr(involved, brixia).statistic,
        "brixia.extent_spearman": stats.spearmanr(given, brixia).statistic,
    }
    assert {name: values[name] for name in expected} == approx(expected)


def test_a_constant_answer_has_an_error_but_no_correlation(tmp_path):
    truth = manifest(tmp_path, [{"extent": extent} for extent in (1, 2, 6)])
    values = evaluate(readings([{"severity": {"extent": 0.1}}] * 3), truth).overall.values
    assert values == approx({"extent.error": 2.9, "extent.bias": -2.9})


def test_a_learnt_number_is_scored_beside_the_severity_of_the_same_name(tmp_path):
    rows = [{"Age": age, "extent": extent} for age, extent in ((20, 1), (40, 2), (60, 6), ("", 7))]
    found = [
        {"values": {"age": age, "extent": row["extent"] + 0.5}, "severity": {"extent": row["extent"] + 1}}
        for age, row in zip((25, 30, 66, 9), rows, strict=True)
    ]
    values = evaluate(readings(found), manifest(tmp_path, rows), resamples=0).overall.values
    assert [values[f"{name}.error"] for name in ("age", "extent", "extent_value")] == approx([7, 1, 0.5])
    assert values["age.pearson"] == approx(stats.pearsonr([20, 40, 60], [25, 30, 66]).statistic)
