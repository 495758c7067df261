"""Figures for lesions' boxes: COCO's APs, FROC, and the score of the RSNA challenge."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.cases import NO_BOXES, Boxes, Case
from hilum.evaluation.curves import curve
from hilum.evaluation.precision import Sweep, Sweeps
from hilum.evaluation.weighted import mean, ratio
from hilum.geometry.matching import Pairs
from hilum.vocabulary import OPACITY, PNEUMONIA

COCO_IOUS = tuple(np.linspace(0.5, 0.95, 10).tolist())
LOOSE_IOUS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
RSNA_IOUS = (0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75)
FROC_IOU = 0.5
FROC_FALSE_BOXES = (0.125, 0.25, 0.5, 1, 2, 4)


def box_pairs(films: Sequence[Case], finding: str, kind: str | None = None, *, shown: bool = False) -> Pairs:
    """The films' boxes of a finding: all, those of one type, or those that count at the operating point."""

    def table(boxes: Boxes) -> np.ndarray:
        if kind is not None:
            return boxes.table[[name.casefold() == kind for name in boxes.types]]
        return boxes.table[boxes.shown] if shown else boxes.table

    true = [table(case.true_boxes.get(finding, NO_BOXES)) for case in films]
    return Pairs.of(true, [table(case.lesions.get(finding, NO_BOXES)) for case in films])


def answered_with_boxes(films: Sequence[Case], finding: str) -> np.ndarray:
    return np.array([finding in case.lesions for case in films], bool)


def boxes_name(finding: str) -> str:
    """What the names of a finding's box figures start with."""
    return "boxes" if finding == PNEUMONIA else f"{finding}.boxes"


def _hits(pairs: Pairs) -> dict[float, np.ndarray]:
    return {iou: pairs.hits(iou) for iou in sorted({*COCO_IOUS, *LOOSE_IOUS})}


def _ap_figures(aps: dict[float, np.ndarray]) -> dict[str, np.ndarray]:
    named = {f"ap{iou * 100:.0f}": aps[iou] for iou in (*LOOSE_IOUS, 0.75)}
    return {"ap": np.mean([aps[iou] for iou in COCO_IOUS], axis=0)} | named


def boxes_measure(cases: Sequence[Case], finding: str) -> Measure:
    """All types merged, on the films that have boxes of the finding or are known to have none.

    Pneumonia's false boxes are counted even if no film has a true one.
    """
    films = [case for case in cases if finding in case.true_boxes]
    if finding != PNEUMONIA and not any(case.true_count(finding) for case in films):
        films = []
    pairs = box_pairs(films, finding)
    has_faint = not np.concatenate(
        [NO_BOXES.shown, *(c.lesions.get(finding, NO_BOXES).shown for c in films)]
    ).all()
    shown = box_pairs(films, finding, shown=True) if has_faint else pairs
    sweeps, answered = Sweeps(pairs, _hits(pairs)), answered_with_boxes(films, finding)
    true, listed = pairs.true_counts.astype(float), shown.per_film(np.arange(len(shown.film)), None)
    found = {iou: shown.per_film(shown.hits(iou), None) for iou in LOOSE_IOUS}
    rsna_hits = np.array([shown.per_film(shown.hits(iou, above=True), None) for iou in RSNA_IOUS])
    rsna = np.where(answered, ratio(rsna_hits, true + listed - rsna_hits).mean(axis=0), 0)

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        aps, froc = {}, {}
        for iou, sweep in sweeps.under(weights):
            aps[iou] = sweep.coco_ap()
            if iou == FROC_IOU:
                froc = _froc_figures(sweep, weights @ answered)
        values = (
            _ap_figures(aps) | froc | ({"rsna_score": mean(weights, rsna)} if finding == PNEUMONIA else {})
        )
        values |= {f"found{iou * 100:.0f}": ratio(weights @ found[iou], weights @ true) for iou in LOOSE_IOUS}
        return values | {"false_per_film": mean(weights, listed - found[FROC_IOU], answered)}

    def details() -> dict[str, Any]:
        drawn = {iou: s for iou, s in sweeps.under(np.ones((1, len(films)))) if iou in (0.1, 0.3, 0.5, 0.75)}
        return _curves(drawn, answered.sum()) if true.any() else {}

    return Measure(boxes_name(finding), patients_of(films), answered, figures, details)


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


def lesion_types(cases: Sequence[Case]) -> list[str]:
    """The types among pneumonia's true boxes, if the reader gives any of them."""
    found = {kind.casefold() for case in cases for kind in case.lesions.get(PNEUMONIA, NO_BOXES).types}
    true = {kind for case in cases for kind in _true_types(case)} - {OPACITY}
    return sorted(true) if true & found else []


def _true_types(case: Case) -> list[str]:
    return [kind.casefold() for kind in case.true_boxes.get(PNEUMONIA, NO_BOXES).types]


def types_measure(cases: Sequence[Case], types: Sequence[str]) -> Measure:
    """AP for each type and their mean, on the films where every true box has a type."""
    films = [case for case in cases if PNEUMONIA in case.true_boxes and OPACITY not in _true_types(case)]
    pairs = {kind: box_pairs(films, PNEUMONIA, kind) for kind in types}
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

    return Measure("boxes", patients_of(films), answered_with_boxes(films, PNEUMONIA), figures)
