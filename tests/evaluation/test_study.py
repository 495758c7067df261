import numpy as np
import pytest
from evaluation.scoring_phantoms import REFUSED, band, cohort, manifest, readings, said
from pytest import approx
from scipy import stats
from sklearn import metrics

from hilum import HilumError
from hilum.evaluation import evaluate, reader_study
from hilum.evaluation.pairing import pixel_checksum
from hilum.film import save_mask


def test_ratings_are_scored_as_scikit_learn_scores_them(tmp_path):
    rows, findings = cohort(60)
    truth = np.array([row["pneumonia"] for row in rows])
    probability = np.array([found["pneumonia"]["probability"] for found in findings])
    a, b = (np.random.default_rng(seed).integers(1, 4, 60) + 2 * truth for seed in (1, 2))
    rated = [
        {"file": f"{n}.png", "rater": rater, "rating": rating, "pneumonia": int(rating > 2)}
        for rater, ratings in (("A", a), ("B", b[:40]))
        for n, rating in enumerate(ratings)
    ]
    evaluation = evaluate(readings(findings), manifest(tmp_path, rows), resamples=100)
    study = reader_study(evaluation, manifest(tmp_path, [*rated, {"rater": "A"}], "ratings.csv"))
    auc = study.accuracy["B"]["target.auc"]
    assert auc.first.value == approx(metrics.roc_auc_score(truth[:40], probability[:40]))
    assert auc.second.value == approx(metrics.roc_auc_score(truth[:40], b[:40]))
    assert auc.low < auc.value < auc.high
    assert study.accuracy["A"]["target.specificity"].second.value == approx(
        metrics.recall_score(truth, a > 2, pos_label=0)
    )
    people, machine = study.agreement["A", "B"], study.agreement["A", "model"]
    assert people["rating.weighted_kappa"].value == approx(
        metrics.cohen_kappa_score(a[:40], b[:40], weights="quadratic")
    )
    assert people["pneumonia.kappa"].value == approx(metrics.cohen_kappa_score(a[:40] > 2, b[:40] > 2))
    assert machine["pneumonia.kappa"].value == approx(metrics.cohen_kappa_score(a > 2, probability >= 0.4))
    assert machine["rating.spearman"].value == approx(stats.spearmanr(a, probability).statistic)
    assert (study.films, study.left_out) == (60, 1)


def test_masks_are_compared_in_pairs_and_on_the_target_group(tmp_path):
    for name, mask in {"left": band(0, 10), "middle": band(5, 15), "empty": band(0, 0)}.items():
        save_mask(tmp_path / f"{name}.png", mask)
    rows = [
        {"triage": triage, "opacity_mask": "left.png"} for triage in ("covid", "other", "normal", "covid")
    ]
    drawn = {"A": ["left", "left", "empty", "left"], "B": ["middle", "left", "empty", "middle"]}
    rated = [
        {"file": f"../{n}.png", "rater": rater, "opacity_mask": f"../{name}.png"}
        for rater, names in drawn.items()
        for n, name in enumerate(names)
    ]
    found = [{"masks": {"opacity": str(tmp_path / f"{name}.png")}} for name in drawn["A"][:3]] + [REFUSED]
    evaluation = evaluate(readings(found), manifest(tmp_path, rows))
    study = reader_study(evaluation, manifest(tmp_path / "study", rated), target="triage=covid")
    people, machine = study.agreement["A", "B"], study.agreement["A", "model"]["opacity.dice"]
    assert (people["opacity.dice"].value, people["opacity.dice_on_positives"].value) == approx((2 / 3, 0.5))
    assert (machine.value, machine.unanswered, machine.answered_only) == approx((2 / 3, 1, 1))
    assert study.accuracy["B"]["opacity.dice"].second.value == approx(0.5)


def test_people_are_scored_against_the_truth_where_the_model_gives_no_such_finding(tmp_path):
    truth = manifest(
        tmp_path, [{"pneumonia": 1, "triage": triage} for triage in ("covid", "other", "normal")]
    )
    rated = manifest(tmp_path, [{"rater": "A", "rating": rating} for rating in (4, 3, 5)], "ratings.csv")
    study = reader_study(evaluate(readings([said(0.9)] * 3), truth), rated, target="triage=covid/other")
    assert study.raters["A"]["target.auc"].value == 1
    assert study.accuracy["A"] == {}


@pytest.mark.parametrize(
    ("rated", "cause"),
    [
        ([{"rating": 1}], "no column 'rater'"),
        ([{"rater": "", "rating": 1}], "row 2: name the rater; the cell is empty"),
        ([{"rater": "A", "rating": "high"}], "not a number"),
        ([{"rater": "A"}], "nothing to compare"),
        ([{"rater": "A", "file": "other.png"}], "no film"),
        ([{"rater": "A", "file": "0.png", "rating": n} for n in (1, 2)], "different values of rating"),
    ],
)
def test_wrong_ratings_are_named(tmp_path, rated, cause):
    evaluation = evaluate(readings([said(0.5)]), manifest(tmp_path, [{"pneumonia": 1}]))
    with pytest.raises(HilumError, match=cause):
        reader_study(evaluation, manifest(tmp_path, rated, "ratings.csv"))


def test_grades_alone_score_a_rater_on_pneumonia(tmp_path):
    truth = manifest(tmp_path, [{"grade": grade} for grade in ("negative", "typical", "atypical")])
    rated = [{"rater": "A", "grade": grade} for grade in ("negative", "indeterminate", "negative")]
    evaluation = evaluate(readings(map(said, [0.1, 0.9, 0.8])), truth, resamples=0)
    figures = reader_study(evaluation, manifest(tmp_path, rated, "ratings.csv")).raters["A"]
    assert (figures["target.sensitivity"].value, figures["target.specificity"].value) == (0.5, 1)


def test_a_rater_may_be_called_na_and_the_model_is_scored_on_all_rated_films(tmp_path):
    truth = manifest(tmp_path, [{"pneumonia": ill} for ill in (1, 1, 1, 1)])
    (tmp_path / "ratings.csv").write_text("file,rater,pneumonia\n0.png,NA,1\n1.png,NA,0\n2.png,B,1\n")
    study = reader_study(evaluate(readings(map(said, (1, 1, 0, 0))), truth), tmp_path / "ratings.csv")
    assert (study.raters["NA"]["target.sensitivity"].value, study.left_out) == (0.5, 0)
    assert study.model["target.sensitivity"].value == approx(2 / 3)


def test_a_rating_with_a_pixel_checksum_is_matched_by_that_and_not_by_its_name(tmp_path):
    for number in range(2):
        save_mask(tmp_path / f"{number}.png", band(0, 5 + number))
    truth = manifest(tmp_path, [{"pneumonia": ill} for ill in (0, 1, 1)])
    rated = [
        {"rater": "A", "pneumonia": 1, "pixel_checksum": c} for c in (pixel_checksum(tmp_path / "1.png"), "f")
    ]
    study = reader_study(evaluate(readings([said(1)] * 3), truth), manifest(tmp_path, rated, "ratings.csv"))
    assert (study.raters["A"]["target.accuracy"].value, study.left_out) == (1, 1)
