"""Fitting a model's probabilities and thresholds to labelled films."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hilum.data import Row
from hilum.errors import HilumError
from hilum.film import FilmError, load
from hilum.geometry import box_iou
from hilum.reading.card import CARD, CHECKS, GRAPH, WEIGHTS, Calibration, Card, Scaling
from hilum.reading.detections import Detections, detect, inside
from hilum.reading.model import Model, copy_model
from hilum.reading.probability import sigmoid, softmax
from hilum.reading.sight import Unsuitable, look
from hilum.reading.type_precision import HIT, measure_types
from hilum.work import Progress, silent, threaded

LEAST_FILMS = (
    10  # with and without pneumonia, for a threshold; true boxes, for the lesions' threshold and types
)

_UNCERTAIN = 0.1  # the share of any source's films that the band may hold, leaving room for other doubts
_WIDEST = 1.0  # the band's reach on each side of the threshold, in log odds
_LARGE_SOURCE = 100


@dataclass(frozen=True)
class _Seen:
    """A film's class logits, and its boxes in its own pixels, scored without regard to those."""

    row: Row
    logits: dict[str, np.ndarray]
    detections: Detections | None


def calibrate(
    rows: Sequence[Row],
    out: Path,
    model: str | Path | None = None,
    sensitivity: float = 0.9,
    progress: Progress = silent,
) -> Card:
    """Write to `out` a copy of a model, with its probabilities and thresholds refitted to a site's films."""
    if not 0 < sensitivity < 1:
        raise HilumError(f"the sensitivity must lie between 0 and 1, as 0.9 does, not {sensitivity}")
    if any((out / name).exists() for name in (CARD, GRAPH, WEIGHTS)):
        raise HilumError(f"{out} already holds a model: choose another --out")
    source = Model(model)
    columns = [*source.card.heads.classes, "boxes"]
    labelled = [row for row in rows if not row.synthetic and any(map(row.class_label, columns))]
    calibration = fit_calibration(source, labelled, sensitivity, progress, insist=True)
    if calibration.model_copy(update={"films": source.card.calibration.films}) == source.card.calibration:
        raise HilumError(f"nothing was refitted: that needs {LEAST_FILMS} new films in each of two classes")
    copy_model(source.folder, out, (WEIGHTS, GRAPH))
    # The old figures were measured at the old thresholds.
    card = source.card.model_copy(update={"calibration": calibration, "results": {}})
    card.save(out)
    return card


def fit_calibration(
    model: Model, rows: Sequence[Row], sensitivity: float, progress: Progress, insist: bool = False
) -> Calibration:
    """Refit what the films have enough labels for, and keep the rest, or with `insist` refuse to."""
    seen = _see(model, rows, progress)
    old = model.card.calibration
    fitted: dict[str, object] = {}
    scalings = dict(old.scalings)
    for head, classes in model.card.heads.classes.items():
        known = [each for each in seen if each.row.class_label(head) in classes and head not in CHECKS]
        truth = np.array([classes.index(each.row.class_label(head)) for each in known], int)
        counts = np.bincount(truth, minlength=len(classes))
        if np.count_nonzero(counts >= LEAST_FILMS) >= 2:
            logits = np.array([each.logits[head] for each in known], float)
            scalings[head] = fit_scaling(logits, truth)
            if head == "pneumonia":
                chances = softmax(logits, scalings[head])[:, 1]
                threshold = into_gap(threshold_for(sensitivity, chances[truth == 1]), chances[truth == 0])
                band = uncertain_band(threshold, chances, [each.row.source for each in known])
                fitted = {"sensitivity": sensitivity, "threshold": threshold, "uncertain": band}
        elif insist and head == "pneumonia":
            raise HilumError(
                f"calibration needs {LEAST_FILMS} readable films with pneumonia and {LEAST_FILMS} without, "
                f"in the column pneumonia, but has {counts[1]} and {counts[0]}"
            )
    types = measure_types([(each.row, each.detections) for each in seen if each.detections])
    if sum(each.boxes for each in types.values()) >= LEAST_FILMS:
        named = tuple(name for name, each in types.items() if each.at_least > each.share)
        fitted |= {"type_precision": types, "named_types": named}
    lesion_threshold = _lesion_threshold(seen, scalings.get("pneumonia")) or old.lesion_threshold
    return old.model_copy(
        update={"films": len(seen), "scalings": scalings, "lesion_threshold": lesion_threshold, **fitted}
    )


def _see(model: Model, rows: Sequence[Row], progress: Progress) -> list[_Seen]:
    def see(row: Row) -> _Seen | None:
        try:
            sight = look([model], load(row.path))
        except Unsuitable:
            return None
        except FilmError as error:
            raise HilumError(f"{row.manifest}, row {row.line}, {row.file}: {error}") from error
        outputs, heads = sight.outputs(model), model.card.heads
        found = inside(detect(outputs, heads.box_types), sight.lungs(model)) if heads.boxes else None
        logits = {head: outputs[f"class.{head}"] for head in heads.classes}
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


def _lesion_threshold(seen: Sequence[_Seen], scaling: Scaling | None) -> float | None:
    """The score that gives the best F1, or None if there are too few true boxes."""
    scored: list[tuple[float, bool]] = []
    lesions = 0
    for each in seen:
        if each.detections and each.row.boxes is not None:
            found = each.detections
            if "pneumonia" in each.logits:
                found = found.given(softmax(each.logits["pneumonia"], scaling)[1])
            truth = np.array([(box.x0, box.y0, box.x1, box.y1) for box in each.row.boxes]).reshape(-1, 4)
            overlaps = box_iou(found.boxes, truth) >= HIT
            hits = (overlaps & (overlaps.cumsum(0) == 1)).any(1)
            scored += zip(found.scores, hits, strict=True)
            lesions += len(truth)
    if lesions < LEAST_FILMS or not scored:
        return None
    scores, hits = np.array(sorted(scored, reverse=True)).T
    best = np.argmax(hits.cumsum() / (np.arange(1, len(hits) + 1) + lesions))
    return round(float(scores[best]), 4)
