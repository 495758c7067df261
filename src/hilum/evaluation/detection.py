"""Figures for lesions' boxes: COCO's APs, FROC, and the scores of the RSNA and SIIM challenges."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.cases import Boxes, Case
from hilum.evaluation.curves import curve
from hilum.evaluation.diagnosis import class_table
from hilum.evaluation.precision import Sweep, Sweeps
from hilum.evaluation.scope import OPACITY, Scope
from hilum.evaluation.weighted import average_precision, mean, ratio
from hilum.geometry.matching import Pairs

COCO_IOUS = tuple(np.linspace(0.5, 0.95, 10).tolist())
LOOSE_IOUS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
RSNA_IOUS = (0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75)
FROC_IOU = 0.5
FROC_FALSE_BOXES = (0.125, 0.25, 0.5, 1, 2, 4)
GRADES = ("negative", "typical", "indeterminate", "atypical")


def box_pairs(films: Sequence[Case], kind: str | None = None) -> Pairs:
    """The films' boxes, of one type or of all."""

    def table(boxes: Boxes | None) -> np.ndarray:
        if boxes is None:
            return np.empty((0, 5))
        return boxes.table if kind is None else boxes.table[[name.casefold() == kind for name in boxes.types]]

    return Pairs.of([table(case.true_boxes) for case in films], [table(case.lesions) for case in films])


def _answered(films: Sequence[Case]) -> np.ndarray:
    return np.array([case.lesions is not None for case in films], bool)


def _hits(pairs: Pairs) -> dict[float, np.ndarray]:
    return {iou: pairs.hits(iou) for iou in sorted({*COCO_IOUS, *LOOSE_IOUS})}


def _ap_figures(aps: dict[float, np.ndarray]) -> dict[str, np.ndarray]:
    named = {f"ap{iou * 100:.0f}": aps[iou] for iou in (*LOOSE_IOUS, 0.75)}
    return {"ap": np.mean([aps[iou] for iou in COCO_IOUS], axis=0)} | named


def boxes_measure(cases: Sequence[Case], threshold: float | None) -> Measure:
    """All types merged. Figures at an operating point count the lesions that score at least `threshold`."""
    films = [case for case in cases if case.true_boxes]
    pairs, answered = box_pairs(films), _answered(films)
    hits = _hits(pairs)
    sweeps = Sweeps(pairs, hits)
    true, listed = pairs.true_counts.astype(float), pairs.per_film(np.arange(len(pairs.film)), threshold)
    found = {iou: pairs.per_film(hits[iou], threshold) for iou in LOOSE_IOUS}
    rsna_hits = np.array([pairs.per_film(pairs.hits(iou, above=True), threshold) for iou in RSNA_IOUS])
    rsna = np.where(answered, ratio(rsna_hits, true + listed - rsna_hits).mean(axis=0), 0)

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        aps, froc = {}, {}
        for iou, sweep in sweeps.under(weights):
            aps[iou] = sweep.coco_ap()
            if iou == FROC_IOU:
                froc = _froc_figures(sweep, weights @ answered)
        values = _ap_figures(aps) | froc | {"rsna_score": mean(weights, rsna)}
        values |= {f"found{iou * 100:.0f}": ratio(weights @ found[iou], weights @ true) for iou in LOOSE_IOUS}
        return values | {"false_per_film": mean(weights, listed - found[FROC_IOU], answered)}

    def details() -> dict[str, Any]:
        shown = {iou: s for iou, s in sweeps.under(np.ones((1, len(films)))) if iou in (0.1, 0.3, 0.5, 0.75)}
        return _curves(shown, answered.sum()) if true.any() else {}

    return Measure("boxes", patients_of(films), answered, figures, details)


def _froc_figures(sweep: Sweep, films: np.ndarray) -> dict[str, np.ndarray]:
    found = sweep.sensitivity(np.outer(films, FROC_FALSE_BOXES)).T
    each = {f"froc_at_{allowed:g}": share for allowed, share in zip(FROC_FALSE_BOXES, found, strict=True)}
    return {"froc": found.mean(axis=0)} | each


def _curves(sweeps: dict[float, Sweep], films: int) -> dict[str, Any]:
    curves: dict[str, Any] = {"precision_recall": {}, "froc": {}}
    for iou, sweep in sweeps.items():
        recall, false = sweep.found[0] / sweep.true[0], (sweep.listed - sweep.found)[0] / max(films, 1)
        curves["precision_recall"][f"IoU {iou}"] = curve(recall=recall, precision=sweep.precision[0])
        curves["froc"][f"IoU {iou}"] = curve(false_per_film=false, sensitivity=recall)
    return curves


def types_measure(cases: Sequence[Case], types: Sequence[str]) -> Measure:
    """AP for each type and their mean, on the films where every true box has a type."""
    films = [c for c in cases if c.true_boxes and OPACITY not in map(str.casefold, c.true_boxes.types)]
    pairs = {kind: box_pairs(films, kind) for kind in types}
    sweeps = {kind: Sweeps(of, _hits(of)) for kind, of in pairs.items() if of.true_counts.any()}

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        each = {
            kind: _ap_figures({iou: sweep.coco_ap() for iou, sweep in of.under(weights)})
            for kind, of in sweeps.items()
        }
        values = {}
        for name in next(iter(each.values()), ()):
            aps = np.array([of[name] for of in each.values()])
            values[f"by_type.{name}"] = ratio(np.nansum(aps, axis=0), np.isfinite(aps).sum(axis=0))
        return values | {f"{kind}.{name}": ap for kind, of in each.items() for name, ap in of.items()}

    return Measure("boxes", patients_of(films), _answered(films), figures)


def siim_measure(cases: Sequence[Case], scope: Scope) -> Measure:
    """The challenge's six APs, on the graded films. The last two need lesions, and known boxes."""
    films = [case for case in cases if case.row.label("grade")]
    truth, probabilities = class_table(films, "grade", GRADES)
    answered = ~np.isnan(probabilities[:, 0])
    known = [index for index, case in enumerate(films) if case.true_boxes and "lesions" in scope.findings]
    boxed = [films[index] for index in known]
    pairs = box_pairs(boxed)
    sweeps = Sweeps(pairs, {0.5: pairs.hits(0.5, above=True, best_only=True)})
    clear = np.array([_none_confidence(case) for case in boxed])
    answered[known] &= _answered(boxed)

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        aps = {g: average_precision(weights, probabilities[:, i], truth[:, i]) for i, g in enumerate(GRADES)}
        values = {"study_map": np.mean(list(aps.values()), axis=0)}
        if boxed:
            aps["none"] = average_precision(weights[:, known], clear, pairs.true_counts == 0)
            aps["opacity"] = dict(sweeps.under(weights[:, known]))[0.5].voc_ap()
            values = {"map": np.mean(list(aps.values()), axis=0)} | values
        return values | {f"{name}_ap": ap for name, ap in aps.items()}

    return Measure("siim", patients_of(films), answered, figures)


def _none_confidence(case: Case) -> float:
    """The reader's belief that a film has no opacity."""
    if case.pneumonia:
        return 1 - case.pneumonia.probability
    return np.nan if case.lesions is None else 1 - case.lesions.table[:, 4].max(initial=0)
