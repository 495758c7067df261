import numpy as np
import pytest
from evaluation.scoring_phantoms import REFUSED, band, manifest, readings, said
from pytest import approx
from sklearn import metrics

from hilum import HilumError
from hilum.evaluation import compare, evaluate, reader_study, worst_cases
from hilum.film import save_mask

NAMES = ("pneumonia", "effusion", "chest_drain", "nodule", "abnormal")
LEFT, RIGHT, MIDDLE = (60, 10, 90, 40), (10, 10, 40, 40), (30, 50, 70, 90)


def decided(probability):
    decision = "positive" if probability >= 0.4 else "negative"
    return {"probability": probability, "threshold": 0.4, "decision": decision}


def score(folder, rows, found, **options):
    return evaluate(readings(found), manifest(folder, rows), **{"resamples": 0, "by": []} | options)


@pytest.fixture
def study():
    """80 films, a fifth of whose labels are unknown. `nodule` has no decision."""
    random = np.random.default_rng(0)
    truth, known = random.random((80, 5)) < 0.4, random.random((80, 5)) < 0.8
    probabilities = (0.3 * truth + 0.7 * random.random((80, 5))).round(2)
    columns = ("pneumonia", "Pleural Effusion", "chest_drain", "nodule", "abnormal")
    rows = [
        dict(zip(columns, cells, strict=True)) for cells in np.where(known, np.where(truth, "1", "0"), "")
    ]
    found = [
        {"findings": dict(zip(NAMES, map(decided, film), strict=True)) | {"nodule": {"probability": film[3]}}}
        for film in probabilities
    ]
    each = {n: (truth[known[:, i], i], probabilities[known[:, i], i]) for i, n in enumerate(NAMES)}
    return rows, found, each


def test_each_finding_is_scored_on_its_own_labels_as_scikit_learn_scores_it(tmp_path, study):
    rows, found, each = study
    result = score(tmp_path, rows, found, resamples=100)
    values = result.overall.values
    for name, (truth, probability) in each.items():
        assert values[f"{name}.auc"] == approx(metrics.roc_auc_score(truth, probability))
        assert values[f"{name}.brier"] == approx(metrics.brier_score_loss(truth, probability))
        sensitivity = None if name == "nodule" else approx(metrics.recall_score(truth, probability >= 0.4))
        assert values.get(f"{name}.sensitivity") == sensitivity
    mean = result.overall.figures["findings.mean_auc"]
    assert mean.low < mean.value < mean.high
    assert mean.value == approx(np.mean([metrics.roc_auc_score(*each[name]) for name in NAMES[:4]]))
    assert {"Pleural effusion missed", "Chest drain called wrongly"} <= worst_cases(result).keys()
    assert not any("Nodule" in kind for kind in worst_cases(result))


@pytest.mark.parametrize(("ill", "has_interval"), [(4, False), (5, True)])
def test_the_auc_of_very_few_patients_gets_no_interval(tmp_path, ill, has_interval):
    rows, found = [{"pneumonia": int(n < ill)} for n in range(30)], [said(n * 7 % 30 / 30) for n in range(30)]
    result = score(tmp_path, rows, found, resamples=100)
    assert (result.overall.figures["pneumonia.auc"].low is not None) == has_interval
    assert (compare(result, result).overall["pneumonia.auc"].p is not None) == has_interval


def test_means_over_different_findings_are_not_compared(tmp_path, study):
    rows, found, _ = study
    fewer = [{"findings": {name: film["findings"][name] for name in NAMES[:2]}} for film in found]
    first, second = score(tmp_path, rows, found), score(tmp_path, rows, fewer)
    assert compare(first, second).overall["effusion.auc"].value == 0
    assert "findings.mean_auc" not in compare(first, second).overall
    assert compare(first, first).overall["findings.mean_auc"].value == 0


def test_a_reader_study_takes_any_finding_as_its_target(tmp_path, study):
    rows, found, each = study
    rated = [{"rater": "A", "effusion": row["Pleural Effusion"]} for row in rows]
    result, ratings = score(tmp_path, rows, found), manifest(tmp_path, rated, "ratings.csv")
    auc = reader_study(result, ratings, target="Pleural effusion").accuracy["A"]["target.auc"]
    assert (auc.first.value, auc.second.value) == approx((metrics.roc_auc_score(*each["effusion"]), 1))
    with pytest.raises(HilumError, match="neither a finding nor a grouping"):
        reader_study(result, ratings, target="efusion")


def test_priority_is_scored_on_findings_that_the_reader_lacks_and_abnormal_is_never_inferred(tmp_path):
    def film(effusion, abnormal):
        return {"findings": {"effusion": decided(effusion), "abnormal": decided(abnormal)}}

    rows = [{"mass": 1}] * 3 + [{"mass": 0, "effusion": 0}] + [{"abnormal": 0}] * 4
    found = [film(0, 1), film(0, 0), REFUSED, film(1, 1), film(0, 0), film(0, 0), film(0, 1), film(1, 0)]
    figures = score(tmp_path, rows, found).overall.figures
    assert {name: (each.value, each.films) for name, each in figures.items() if "priority" in name} == {
        "priority.mass.not_routine": (1 / 3, 3),
        "priority.normal.routine": (0.5, 4),
        "priority.normal.named_finding": (0.25, 4),
    }
    assert "abnormal.sensitivity" not in figures


def test_a_column_of_words_is_named_and_the_other_findings_are_scored(tmp_path):
    found = [{"findings": {"pneumonia": decided(0.9), "effusion": decided(0.9)}}]
    result = score(tmp_path, [{"pneumonia": 1, "effusion": "small"}], found)
    assert result.findings == ("pneumonia",)
    assert any("Not scored: effusion" in note and "'small'" in note for note in result.notes)
    with pytest.raises(HilumError, match="'small'"):
        score(tmp_path, [{"effusion": "small"}], found)


def located(*boxes, **fields):
    lesions = [{"box": box, "score": 0.9 - rank / 10} for rank, box in enumerate(boxes)]
    return {"width": 100, "height": 100, "findings": {"mass": decided(0.9) | {"lesions": lesions}}} | fields


def boxed(*boxes):
    return {"mass": 1, "finding_boxes": [(*box, "mass") for box in boxes]}


def test_a_positive_film_without_a_box_is_left_out_of_ap_and_a_negative_one_is_not(tmp_path):
    ap = {
        label: score(
            tmp_path, [{"mass": label}, boxed(LEFT)], [located(RIGHT), located(LEFT)]
        ).overall.figures["mass.boxes.ap50"]
        for label in (1, 0)
    }
    assert [(each.value, each.films) for each in ap.values()] == [(1, 1), (0.5, 2)]


def test_the_best_box_is_scored_by_overlap_and_by_side_where_the_truth_has_one(tmp_path):
    below, sideways = (60, 60, 90, 90), {"orientation": {"turns": 1}}
    rows = [boxed(LEFT)] * 5 + [boxed(LEFT, RIGHT), boxed(MIDDLE)]
    found = [located(LEFT), located(RIGHT, LEFT), located(below), located(), located(RIGHT, **sideways)]
    figures = score(tmp_path, rows, [*found, located(RIGHT), located(MIDDLE)]).overall.figures
    hit, side = figures["mass.boxes.best_hit10"], figures["mass.boxes.best_side"]
    assert [(hit.value, hit.films), (side.value, side.films)] == [(3 / 7, 7), (3 / 5, 5)]


def test_lesions_count_unless_they_are_faint_or_under_the_users_threshold(tmp_path):
    lesions = [{"box": LEFT, "score": 0.5, "faint": True}, {"box": LEFT, "score": 0.1}]
    lesions.append({"box": RIGHT, "score": 0.6, "faint": True})
    found = [{"findings": {"pneumonia": {"lesions": lesions, "lesion_threshold": 0.3}}}]
    for threshold, expected in [(None, (1, 0, 1)), (0.55, (0, 1, 0))]:
        values = score(tmp_path, [{"boxes": [LEFT]}], found, lesion_threshold=threshold).overall.values
        assert (
            tuple(values[f"boxes.{name}"] for name in ("found50", "false_per_film", "rsna_score")) == expected
        )


def test_the_heart_and_its_ratio_are_scored(tmp_path):
    save_mask(tmp_path / "heart.png", band(0, 10))
    rows = [{"heart_mask": "heart.png", "ctr": 0.5}] * 3
    found = [
        {"mask_arrays": {"heart": band(5, 15)}, "measurements": {"ctr": ctr}} for ctr in (0.53, 0.45, None)
    ]
    values = score(tmp_path, rows, found).overall.values
    names = ("heart.dice", "ctr.error", "ctr.bias", "ctr.within_0.03")
    assert [values[name] for name in names] == approx([0.5, 0.04, -0.01, 1 / 3])


def test_an_appearance_is_scored_only_where_it_is_named(tmp_path):
    rows = [{"grade": grade} for grade in ("typical", "typical", "atypical", "typical", "")]
    found = [said(0.9) | {"appearance": name} for name in ("typical", "typical", "typical", None, "typical")]
    figures = score(tmp_path, rows, found).overall.figures
    assert (figures["appearance.precision"].value, figures["appearance.precision"].films) == (2 / 3, 3)
    assert figures["appearance.named"].value == 0.75
