"""The score of the SIIM-FISABIO-RSNA challenge, as Kaggle computes it."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hilum.data import Row
from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.cases import Case
from hilum.evaluation.detection import answered_with_boxes, box_pairs
from hilum.evaluation.diagnosis import class_table
from hilum.evaluation.precision import Sweeps
from hilum.evaluation.weighted import average_precision, ratio
from hilum.vocabulary import PNEUMONIA

GRADES = ("negative", "typical", "indeterminate", "atypical")


def study_of(row: Row) -> str | None:
    """The study that a manifest gives a film."""
    return next(filter(None, map(row.label, ("study", "StudyInstanceUID", "study_uid", "study_id"))), None)


def none_confidence(pneumonia: float | None, grades: Mapping[str, float], scores: Iterable[float]) -> float:
    """The confidence of the label `none`, in a submission and in its score.

    It is from the probability of `pneumonia`, or else from the `grades`, or else from the lesions' `scores`.
    """
    if pneumonia is not None:
        return 1 - pneumonia
    return grades.get("negative", 1 - max(scores, default=0))


def siim_measure(cases: Sequence[Case], has_lesions: bool) -> Measure:
    """The challenge's six APs, on the graded films. The last two need lesions, and some film with true boxes.

    The challenge boxed only one film of a positive study, and its other films are `none`.
    """
    films = [case for case in cases if case.row.label("grade")]
    truth, probabilities = class_table(films, "grade", GRADES)
    answered = ~np.isnan(probabilities[:, 0])
    first, of_study = _by_study(films, probabilities)
    is_boxed = has_lesions and any(case.true_count(PNEUMONIA) for case in films)
    pairs = box_pairs(films if is_boxed else [], PNEUMONIA)
    sweeps = Sweeps(pairs, {0.5: pairs.hits(0.5, above=True, best_only=True)})
    clear = np.array([_none_confidence(case) for case in films])
    if is_boxed:
        answered &= answered_with_boxes(films, PNEUMONIA)

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        aps = {
            grade: average_precision(weights[:, first], of_study[:, index], truth[first, index])
            for index, grade in enumerate(GRADES)
        }
        values = {"study_map": np.mean(list(aps.values()), axis=0)}
        if is_boxed:
            aps["none"] = average_precision(weights, clear, pairs.true_counts == 0)
            aps["opacity"] = dict(sweeps.under(weights))[0.5].voc_ap()
            values = {"map": np.mean(list(aps.values()), axis=0)} | values
        return values | {f"{name}_ap": ap for name, ap in aps.items()}

    return Measure("siim", patients_of(films), answered, figures)


def _by_study(films: Sequence[Case], probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each study's first film, and its answered films' mean probabilities. Without a study, a film is one."""
    studies = [
        repr((case.row.source, case.row.label("grade"), study_of(case.row) or index))
        for index, case in enumerate(films)
    ]
    _, first, numbers = np.unique(studies, return_index=True, return_inverse=True)
    sums, counts = np.zeros((2, len(first), len(GRADES)))
    np.add.at(sums, numbers, np.nan_to_num(probabilities))
    np.add.at(counts, numbers, ~np.isnan(probabilities))
    return first, ratio(sums, counts)


def _none_confidence(case: Case) -> float:
    if case.status != "ok":
        return np.nan
    answer, lesions = case.findings.get(PNEUMONIA), case.lesions.get(PNEUMONIA)
    scores = lesions.table[:, 4] if lesions else ()
    return none_confidence(answer.probability if answer else None, case.classes.get("grade", {}), scores)
