"""Figures for findings: each one's ranking, calibration and decisions, their mean AUC, and the priority."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.cases import Answer, Case
from hilum.evaluation.curves import reliability_curve, roc_curve
from hilum.evaluation.decisions import (
    NO_ANSWER,
    confusion,
    decision_figures,
    decision_shares,
    ranking_figures,
)
from hilum.evaluation.weighted import auc, calibration_error, mean
from hilum.vocabulary import ABNORMAL

MEAN_AUC = "findings.mean_auc"


def _answers(films: Sequence[Case], name: str) -> list[Answer | None]:
    """A film whose label is unknown has none."""
    return [case.findings.get(name) if name in case.labels else None for case in films]


def _probabilities(answers: Sequence[Answer | None]) -> np.ndarray:
    return np.array([answer.probability if answer else np.nan for answer in answers])


def _truth(films: Sequence[Case], name: str) -> np.ndarray:
    return np.array([case.labels.get(name, False) for case in films], bool)


def finding_measure(cases: Sequence[Case], name: str, decides: bool) -> Measure:
    """Unless the reader `decides` on the finding, only its ranking and its calibration are scored."""
    films = [case for case in cases if name in case.labels]
    answers, truth = _answers(films, name), _truth(films, name)
    probability = _probabilities(answers)
    answered = ~np.isnan(probability)
    uncertain = np.array([bool(each and each.decision == "uncertain") for each in answers], bool)
    called = np.where(answered, np.array([bool(each and each.is_positive) for each in answers], bool), ~truth)

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        values = ranking_figures(weights, probability, truth)
        if decides:
            values |= decision_figures(weights, called, truth) | {"uncertain": mean(weights, uncertain)}
            sure = decision_figures(weights * ~uncertain, called, truth) if uncertain.any() else values
            values |= {f"{share}_if_sure": sure[share] for share in decision_shares(truth)}
        return values | {
            "ece": calibration_error(weights, probability, truth),
            "brier": mean(weights, (probability - truth) ** 2),
        }

    def details() -> dict[str, Any]:
        labels = ("positive", "negative")
        calls = np.select([~answered, uncertain, called], [NO_ANSWER, "uncertain", "positive"], "negative")
        matrix = confusion(np.where(truth, *labels), calls, labels, (*labels, "uncertain"))
        return ({"confusion": matrix} if decides else {}) | {
            "films": {"positive": int(truth.sum()), "negative": int((~truth).sum())},
            "roc": {name: roc_curve(probability, truth)},
            "reliability": reliability_curve(probability, truth),
        }

    shares = decision_shares(truth) | {"uncertain": np.ones(len(films), bool)}
    shares |= {f"{share}_if_sure": of & ~uncertain for share, of in decision_shares(truth).items()}
    ranked = dict.fromkeys(("auc", "auc_worst_case"), truth)
    return Measure(name, patients_of(films), answered, figures, details, shares, ranked)


def mean_auc_measure(cases: Sequence[Case], names: Sequence[str]) -> Measure:
    """The mean over the named findings that have an AUC, if several do. `abnormal` is not one of them."""
    names = [name for name in names if name != ABNORMAL]
    films = [case for case in cases if not case.labels.keys().isdisjoint(names)] if len(names) > 1 else []
    each = [(_probabilities(_answers(films, name)), _truth(films, name)) for name in names]
    plain = [auc(np.ones((1, len(films))), *finding)[0] for finding in each]
    defined = [(finding, value) for finding, value in zip(each, plain, strict=True) if not np.isnan(value)]

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        # A rare finding keeps its AUC in a resample that lacks it, so that the mean has the same terms.
        aucs = [np.nan_to_num(auc(weights, *finding), nan=value) for finding, value in defined]
        return {"mean_auc": np.mean(aucs, axis=0)} if len(aucs) > 1 else {}

    return Measure("findings", patients_of(films), np.array([bool(c.findings) for c in films], bool), figures)


def priority_measure(cases: Sequence[Case], names: Sequence[str]) -> Measure:
    """How the priority sorts the films with each finding, even one that the reader does not look for.

    A film is normal only if its `abnormal` is 0. An unanswered film counts against the reader.
    """
    films = [case for case in cases if case.labels]
    priority = np.array([case.priority or "" for case in films], str)
    answered, routine = priority != "", priority == "routine"
    normal = np.array([case.labels.get(ABNORMAL) is False for case in films], bool)
    named = np.array([_has_named_finding(case) for case in films], bool)
    parts = {f"{name}.not_routine": (answered & ~routine, _truth(films, name)) for name in names}
    parts |= {"normal.routine": (routine, normal), "normal.named_finding": (named | ~answered, normal)}

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {name: mean(weights, values, among) for name, (values, among) in parts.items()}

    shares = {name: among for name, (_, among) in parts.items()}
    return Measure("priority", patients_of(films), answered, figures, shares=shares)


def _has_named_finding(case: Case) -> bool:
    return any(each.decision == "positive" for name, each in case.findings.items() if name != ABNORMAL)
