"""Figures for what is said of a whole film: whether it is frontal, pneumonia, and any label with classes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.cases import Case
from hilum.evaluation.curves import reliability_curve, roc_curve
from hilum.evaluation.scope import Grouping
from hilum.evaluation.weighted import auc, calibration_error, mean, ratio
from hilum.reading import Pneumonia

DEFAULT_THRESHOLD = 0.5
NO_ANSWER = "no answer"
_OWN_NAMES = {"frontal", "pneumonia", "boxes", "lungs", "opacity", "extent", "brixia", "siim"}


def frontal_measure(cases: Sequence[Case]) -> Measure:
    films = [case for case in cases if case.row.label("frontal")]
    frontal = np.array([case.row.label("frontal") == "1" for case in films], bool)
    passed, refused = (np.array([case.status == s for case in films], bool) for s in ("ok", "unsuitable"))
    shares = {"passed": frontal, "others_refused": ~frontal}

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {name: mean(weights, np.where(frontal, passed, refused), of) for name, of in shares.items()}

    return Measure("frontal", patients_of(films), passed | refused, figures, shares=shares)


def is_positive(finding: Pneumonia) -> bool:
    """The decision, or where it is uncertain or absent, the side of the threshold."""
    if finding.decision in ("positive", "negative"):
        return finding.decision == "positive"
    return finding.probability >= (DEFAULT_THRESHOLD if finding.threshold is None else finding.threshold)


def pneumonia_measure(cases: Sequence[Case]) -> Measure:
    films = [case for case in cases if case.row.class_label("pneumonia")]
    findings = [case.pneumonia for case in films]
    truth = np.array([case.row.class_label("pneumonia") == "1" for case in films], bool)
    probability = np.array([finding.probability if finding else np.nan for finding in findings])
    answered = ~np.isnan(probability)
    uncertain = np.array([bool(finding and finding.decision == "uncertain") for finding in findings], bool)
    called = np.where(answered, np.array([bool(f and is_positive(f)) for f in findings], bool), ~truth)

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        values = ranking_figures(weights, probability, truth) | decision_figures(weights, called, truth)
        values["uncertain"] = mean(weights, uncertain)
        sure = decision_figures(weights * ~uncertain, called, truth) if uncertain.any() else values
        values |= {f"{name}_if_sure": sure[name] for name in decision_shares(truth)}
        return values | {
            "ece": calibration_error(weights, probability, truth),
            "brier": mean(weights, (probability - truth) ** 2),
        }

    def details() -> dict[str, Any]:
        labels = ("positive", "negative")
        said = np.select([~answered, uncertain, called], [NO_ANSWER, "uncertain", "positive"], "negative")
        return {
            "confusion": _confusion(np.where(truth, *labels), said, labels, (*labels, "uncertain")),
            "roc": {"pneumonia": roc_curve(probability, truth)},
            "reliability": reliability_curve(probability, truth),
        }

    shares = decision_shares(truth) | {"uncertain": np.ones(len(films), bool)}
    shares |= {f"{name}_if_sure": of & ~uncertain for name, of in decision_shares(truth).items()}
    return Measure("pneumonia", patients_of(films), answered, figures, details, shares)


def decision_shares(truth: np.ndarray) -> dict[str, np.ndarray]:
    return {"sensitivity": truth, "specificity": ~truth, "accuracy": np.ones(len(truth), bool)}


def decision_figures(weights: np.ndarray, called: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    cells = np.stack([called & truth, called & ~truth, ~called & truth, ~called & ~truth], axis=1)
    hits, alarms, misses, clear = (weights @ cells.astype(float)).T
    return {
        "sensitivity": ratio(hits, hits + misses),
        "specificity": ratio(clear, clear + alarms),
        "precision": ratio(hits, hits + alarms),
        "f1": ratio(2 * hits, 2 * hits + alarms + misses),
        "accuracy": ratio(hits + clear, hits + clear + alarms + misses),
    }


def ranking_figures(weights: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    """The AUC of the answered films, and the AUC if every other film were ranked on the wrong side of all."""
    area, answered = auc(weights, scores, truth), ~np.isnan(scores)
    pairs_answered = mean(weights, answered, truth) * mean(weights, answered, ~truth)
    return {"auc": area, "auc_worst_case": np.nan_to_num(area) * pairs_answered}


def class_table(films: Sequence[Case], head: str, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Truth and probabilities as `(films, classes)`. A film without an answer has a row of NaN."""
    labels = np.array([case.row.class_label(head, classes) or "" for case in films], str)
    probabilities = [
        [given.get(name, 0.0) if given else np.nan for name in classes]
        for given in (case.classes.get(head) for case in films)
    ]
    return labels[:, None] == np.array(classes), np.array(probabilities).reshape(-1, len(classes))


def _grouped(films: Sequence[Case], labels: np.ndarray, grouping: Grouping) -> tuple[np.ndarray, np.ndarray]:
    """Each film's score, NaN if it is unanswered or of neither side, and its truth."""
    given = [case.classes.get(grouping.column) for case in films]
    scores = np.array([grouping.score(classes) if classes else np.nan for classes in given])
    if grouping.negative:
        scores[~np.isin(labels, grouping.positive + grouping.negative)] = np.nan
    return scores, np.isin(labels, grouping.positive)


def classes_measure(
    cases: Sequence[Case], head: str, classes: Sequence[str], groupings: Iterable[Grouping]
) -> Measure:
    films = [case for case in cases if case.row.class_label(head, classes)]
    truth, probabilities = class_table(films, head, classes)
    answered = ~np.isnan(probabilities[:, 0])
    choice = np.nan_to_num(probabilities).argmax(axis=1)
    called = np.where(answered[:, None], choice[:, None] == np.arange(len(classes)), ~truth)
    right, confidence = (called & truth).any(axis=1), probabilities.max(axis=1)
    names = np.array(classes)
    labels = names[truth.argmax(axis=1)]
    groups = {g.name: _grouped(films, labels, g) for g in groupings if g.column == head}
    present = [index for index in range(len(classes)) if truth[:, index].any()]

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        each = {
            classes[index]: ranking_figures(weights, probabilities[:, index], truth[:, index])
            | decision_figures(weights, called[:, index], truth[:, index])
            for index in present
        }
        macro = {
            "auc": "auc",
            "auc_worst_case": "auc_worst_case",
            "balanced_accuracy": "sensitivity",
            "f1": "f1",
        }
        values = {name: np.mean([of[part] for of in each.values()], axis=0) for name, part in macro.items()}
        values["accuracy"] = mean(weights, right)
        values["ece"] = calibration_error(weights, confidence, right)
        values["brier"] = mean(weights, ((probabilities - truth) ** 2).sum(axis=1))
        values |= {f"{name}.auc": auc(weights, *group) for name, group in groups.items()}
        parts = ("auc", "sensitivity", "specificity", "precision", "f1")
        return values | {f"{name}.{part}": of[part] for name, of in each.items() for part in parts}

    def details() -> dict[str, Any]:
        curves = {classes[index]: (probabilities[:, index], truth[:, index]) for index in present} | groups
        said = np.where(answered, names[choice], NO_ANSWER)
        return {
            "confusion": _confusion(labels, said, classes, classes),
            "roc": {name: roc_curve(*curve) for name, curve in curves.items()},
            "reliability": reliability_curve(confidence, right),
        }

    name = f"{head}_classes" if head in _OWN_NAMES else head
    shares = {
        f"{classes[i]}.{part}": of for i in present for part, of in decision_shares(truth[:, i]).items()
    }
    shares["accuracy"] = np.ones(len(films), bool)
    return Measure(name, patients_of(films), answered, figures, details, shares)


def _confusion(
    truth: np.ndarray, said: np.ndarray, rows: Sequence[str], columns: Sequence[str]
) -> dict[str, dict[str, int]]:
    counts = Counter(zip(truth.tolist(), said.tolist(), strict=True))
    return {row: {column: counts[row, column] for column in (*columns, NO_ANSWER)} for row in rows}
