"""Fitting a model's probabilities and thresholds to labelled films."""

import math
import os
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hilum.data import Manifest, Row, patients_across_splits
from hilum.data.origins import as_truth
from hilum.errors import HilumError
from hilum.files import need_folder
from hilum.film import FilmError, load
from hilum.geometry import box_iou
from hilum.reading.card import (
    CARD,
    CHECKS,
    GRAPH,
    GUIDE,
    MEMBERS,
    WEIGHTS,
    Calibration,
    Card,
    Scaling,
    named_folder,
)
from hilum.reading.detections import Detections
from hilum.reading.ensemble import Ensemble, joint_card
from hilum.reading.model import Outputs, copy_model
from hilum.reading.probability import sigmoid
from hilum.reading.sight import Unsuitable, look
from hilum.reading.type_precision import HIT, measure_types
from hilum.work import Progress, silent, threaded

LEAST_FILMS = 10  # of each class, for a threshold; true boxes, for the lesions' threshold and types

_UNCERTAIN = 0.125  # the share of any source's films that the band may hold, leaving room for other doubts
_WIDEST = 1.0  # the band's reach on each side of the threshold, in log odds
_LARGE_SOURCE = 100


class TooFewFilms(HilumError):
    """A class has too few films for a threshold."""


@dataclass(frozen=True)
class _Seen:
    """Each model's class logits for a film, and their boxes in its pixels, scored without regard to those."""

    row: Row
    logits: list[Outputs]
    detections: Detections | None


def held_apart(manifest: Manifest, split: str | None) -> Sequence[Row]:
    """The rows of a split. Refuses one that shares a patient or a film with the split `test`."""
    rows = manifest.select(split).rows
    if split is None or (own := rows[0].split) == "test":
        return rows
    for leak in patients_across_splits(manifest).values():
        files = {row.split: row.file for row in leak}
        if own in files and "test" in files:
            raise HilumError(
                f"{manifest.path}: {files[own]} or its patient is also in the split test, whose figures "
                "would then be too good. hilum data split makes splits by patient"
            )
    return rows


def calibrate(
    rows: Sequence[Row],
    out: Path,
    model: str | Path | None = None,
    sensitivity: float = 0.9,
    progress: Progress = silent,
) -> Card:
    """Write to `out` a copy of a model or ensemble, its probabilities and thresholds refitted to a site."""
    if not 0 < sensitivity < 1:
        raise HilumError(f"the sensitivity must lie between 0 and 1, as 0.9 does, not {sensitivity}")
    home = named_folder(model).absolute()
    source = Ensemble(home, None, tta=False, threads=1)
    places = [each.folder.relative_to(home) for each in source.models]
    for folder in (out, *(out / place for place in places)):
        need_folder(folder)
        if any((folder / name).exists() for name in (CARD, GRAPH, WEIGHTS, MEMBERS, f"{GUIDE}/{CARD}")):
            raise HilumError(f"{folder} already holds a model: choose another --out")
    heads = source.card.heads.classes
    labelled = [row for row in as_truth(rows) if _labels(row, heads)]
    fitted = fit_calibration(source, labelled, sensitivity, progress, insist=True)
    old = [each.card.calibration for each in source.models]
    if all(new.model_copy(update={"films": was.films}) == was for new, was in zip(fitted, old, strict=True)):
        raise HilumError(f"nothing was refitted: that needs {LEAST_FILMS} new films in each of two classes")
    # The old figures were measured at the old thresholds.
    cards = [
        each.card.model_copy(update={"calibration": calibration, "results": {}})
        for each, calibration in zip(source.models, fitted, strict=True)
    ]
    for place, card in zip(places, cards, strict=True):
        copy_model(home / place, out / place, (WEIGHTS, GRAPH))
        card.save(out / place)
    for parent in sorted({parent for place in places for parent in place.parents}, reverse=True):
        shutil.copyfile(home / parent / MEMBERS, out / parent / MEMBERS)
    return joint_card(cards, source.weights)


def fit_calibration(
    ensemble: Ensemble, rows: Sequence[Row], sensitivity: float, progress: Progress, insist: bool = False
) -> list[Calibration]:
    """Each model's calibration: refit what has enough labels and keep the rest, or with `insist` refuse to.

    Scalings are each model's own. Thresholds are fitted to what the models say together, and are given to
    them all, so that their mean, which an ensemble uses, is the fitted one.
    """
    seen = _see(ensemble, _each_film_once(rows, ensemble.card.heads.classes, insist), progress)
    scalings = [dict(model.card.calibration.scalings) for model in ensemble.models]
    fitted: dict[str, object] = {"films": len(seen)}

    def chance(film: _Seen) -> float | None:
        said = ensemble.means(film.logits, scalings)
        return float(said["class.pneumonia"][1]) if "class.pneumonia" in said else None

    for head, classes in ensemble.card.heads.classes.items():
        known = [each for each in seen if each.row.class_label(head, classes) in classes]
        truth = np.array([classes.index(each.row.class_label(head, classes)) for each in known], int)
        counts = np.bincount(truth, minlength=len(classes))
        if head not in CHECKS and np.count_nonzero(counts >= LEAST_FILMS) >= 2:
            for index, scaling in enumerate(scalings):
                if f"class.{head}" in known[0].logits[index]:
                    logits = np.array([each.logits[index][f"class.{head}"] for each in known], float)
                    scaling[head] = fit_scaling(logits, truth)
            if head == "pneumonia":
                chances = np.array([*map(chance, known)])
                threshold = into_gap(threshold_for(sensitivity, chances[truth == 1]), chances[truth == 0])
                band = uncertain_band(threshold, chances, [each.row.source for each in known])
                fitted |= {"sensitivity": sensitivity, "threshold": threshold, "uncertain": band}
        elif insist and head == "pneumonia":
            raise TooFewFilms(
                f"calibration needs {LEAST_FILMS} readable films with pneumonia and {LEAST_FILMS} without, "
                f"in the column pneumonia or grade, but has {counts[1]} and {counts[0]}"
            )
    boxed = [(each.row, each.detections, chance(each)) for each in seen if each.detections]
    types = measure_types([(row, found) for row, found, _ in boxed])
    if sum(each.boxes for each in types.values()) >= LEAST_FILMS:
        named = tuple(name for name, each in types.items() if each.at_least > each.share)
        fitted |= {"type_precision": types, "named_types": named}
    if lesion_threshold := _lesion_threshold([(row, found.given(sick)) for row, found, sick in boxed]):
        fitted["lesion_threshold"] = lesion_threshold
    return [
        model.card.calibration.model_copy(update={"scalings": scaling, **fitted})
        for model, scaling in zip(ensemble.models, scalings, strict=True)
    ]


def _labels(row: Row, heads: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """What a row knows of the class heads and of boxes, by column."""
    labels = {head: row.class_label(head, classes) for head, classes in heads.items()}
    return {column: label for column, label in (labels | {"boxes": row.label("boxes")}).items() if label}


def _each_film_once(rows: Sequence[Row], heads: Mapping[str, Sequence[str]], insist: bool) -> list[Row]:
    """A film's first row, with the labels that only its others give. With `insist`, classes must agree."""
    films: dict[str, Row] = {}
    for row in rows:
        first = films.setdefault(file := os.path.realpath(row.path), row)
        known, given = _labels(first, heads), _labels(row, heads)
        for head in heads:
            if insist and head in known and known[head] != given.get(head, known[head]):
                raise HilumError(
                    f"{row.manifest}: {first.file} has the labels {known[head]} and {given[head]} "
                    f"in the column {head}; keep one of its rows"
                )
        if added := given.keys() - known.keys():
            films[file] = first.updated(**{column: given[column] for column in sorted(added)})
    return list(films.values())


def _see(ensemble: Ensemble, rows: Sequence[Row], progress: Progress) -> list[_Seen]:
    def see(row: Row) -> _Seen | None:
        try:
            sight = look(ensemble.models, load(row.path, detail=ensemble.card.input.detail))
        except Unsuitable:
            return None
        except FilmError as error:
            raise HilumError(f"{row.manifest}, row {row.line}, {row.file}: {error}") from error
        logits = [
            {name: each for name, each in sight.outputs(model).items() if name.startswith("class.")}
            for model in ensemble.models
        ]
        found = ensemble.boxes(sight)
        return _Seen(row, logits, found and replace(found, boxes=sight.frame.put_boxes(found.boxes)))

    seen = []
    for done, each in enumerate(threaded(see, rows), 1):
        seen += [each] if each else []
        progress("Calibrating", done, len(rows))
    return seen


def fit_scaling(logits: np.ndarray, truth: np.ndarray) -> Scaling:
    """The likeliest temperature and class biases, held gently to no change so that few films do no harm."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    def cost(terms: np.ndarray) -> float:
        chances = log_softmax(math.exp(terms[0]) * logits + terms[1:], axis=1)
        return terms[0] ** 2 + 0.25 * terms[1:] @ terms[1:] - chances[np.arange(len(truth)), truth].sum()

    terms = minimize(cost, np.zeros(1 + logits.shape[1]), method="L-BFGS-B").x
    return Scaling(scale=round(math.exp(terms[0]), 4), bias=tuple(terms[1:].round(4).tolist()))


def threshold_for(sensitivity: float, positives: np.ndarray) -> float:
    """The highest threshold, to four places, that the wanted share of the positive films reach."""
    missed = math.floor((1 - sensitivity) * len(positives) + 1e-9)
    return max(math.floor(np.sort(positives)[missed] * 1e4) / 1e4, 1e-4)


def into_gap(threshold: float, negatives: np.ndarray) -> float:
    """Where no negative film lies near below a threshold, lower it halfway to one: that costs nothing."""
    below = negatives[negatives < threshold]
    ends = _log_odds(np.array([below.max() if len(below) else threshold, threshold]))
    return max(round(float(sigmoid(ends.mean())), 4), 1e-4) if np.ptp(ends) > 2 * _WIDEST else threshold


def uncertain_band(
    threshold: float, chances: np.ndarray, sources: Sequence[str | None]
) -> tuple[float, float]:
    """The widest band, even in log odds, that holds few enough films, in all and in each large source."""
    centre = _log_odds(np.array(threshold))
    distances = np.abs(_log_odds(chances) - centre)
    groups = defaultdict(list)
    for source, distance in zip(sources, distances, strict=True):
        groups[source].append(distance)
    large = [group for group in groups.values() if len(group) >= _LARGE_SOURCE]
    reach = min(_WIDEST, *(np.quantile(group, _UNCERTAIN) for group in (distances, *large)))
    low, high = sigmoid(centre + np.array([-reach, reach])).round(4).tolist()
    return low, high


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return np.log((chances + 1e-9) / (1 - chances + 1e-9))


def _lesion_threshold(films: Sequence[tuple[Row, Detections]]) -> float | None:
    """The score that gives the best F1, or None if there are too few true boxes."""
    scored: list[tuple[float, bool]] = []
    lesions = 0
    for row, found in films:
        if row.boxes is not None:
            truth = np.array([(box.x0, box.y0, box.x1, box.y1) for box in row.boxes]).reshape(-1, 4)
            overlaps = box_iou(found.boxes, truth) >= HIT
            hits = (overlaps & (overlaps.cumsum(0) == 1)).any(1)
            scored += zip(found.scores, hits, strict=True)
            lesions += len(truth)
    if lesions < LEAST_FILMS or not scored:
        return None
    scores, hits = np.array(sorted(scored, reverse=True)).T
    best = np.argmax(hits.cumsum() / (np.arange(1, len(hits) + 1) + lesions))
    return round(float(scores[best]), 4)
