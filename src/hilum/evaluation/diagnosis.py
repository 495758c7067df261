"""Figures for whether a film is frontal, for any label with classes, and for the COVID-19 appearance."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.cases import Case
from hilum.evaluation.curves import reliability_curve, roc_curve
from hilum.evaluation.decisions import (
    NO_ANSWER,
    confusion,
    decision_figures,
    decision_shares,
    ranking_figures,
)
from hilum.evaluation.scope import Grouping
from hilum.evaluation.weighted import auc, calibration_error, mean

OWN_NAMES = {"frontal", "pneumonia", "boxes", "lungs", "opacity", "extent", "brixia", "siim"}


def classes_name(head: str) -> str:
    """What the names of a class head's figures start with. It must differ from that of any other figure."""
    return f"{head}_classes" if head in OWN_NAMES else head


def frontal_measure(cases: Sequence[Case]) -> Measure:
    films = [case for case in cases if case.row.label("frontal")]
    frontal = np.array([case.row.label("frontal") == "1" for case in films], bool)
    passed, refused = (np.array([case.status == s for case in films], bool) for s in ("ok", "unsuitable"))
    shares = {"passed": frontal, "others_refused": ~frontal}

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {name: mean(weights, np.where(frontal, passed, refused), of) for name, of in shares.items()}

    return Measure("frontal", patients_of(films), passed | refused, figures, shares=shares)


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
        calls = np.where(answered, names[choice], NO_ANSWER)
        return {
            "confusion": confusion(labels, calls, classes, classes),
            "roc": {name: roc_curve(*curve) for name, curve in curves.items()},
            "reliability": reliability_curve(confidence, right),
        }

    shares = {
        f"{classes[i]}.{part}": of for i in present for part, of in decision_shares(truth[:, i]).items()
    }
    shares["accuracy"] = np.ones(len(films), bool)
    ranked = {f"{classes[index]}.auc": truth[:, index] for index in present}
    return Measure(classes_name(head), patients_of(films), answered, figures, details, shares, ranked)


def appearance_measure(cases: Sequence[Case]) -> Measure:
    """How often a COVID-19 appearance is named on graded films, and how often it is then their grade."""
    films = [case for case in cases if case.row.label("grade")]
    given = np.array([case.appearance or "" for case in films], str)
    right = given == np.array([case.row.label("grade") for case in films], str)
    among = {"precision": given != ""} | {
        f"{grade}.precision": given == grade for grade in sorted({*given} - {""})
    }

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        precisions = {name: mean(weights, right, named) for name, named in among.items()}
        return {"named": mean(weights, given != "")} | precisions

    answered = np.array([case.status == "ok" for case in films], bool)
    shares = among | {"named": np.ones(len(films), bool)}
    return Measure("appearance", patients_of(films), answered, figures, shares=shares)
