"""What a reader of the figures must be told."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from hilum.data import Manifest
from hilum.data.patients import patient_key
from hilum.evaluation.cases import DEFAULT_THRESHOLD, NO_BOXES, Case
from hilum.evaluation.paired import Paired
from hilum.evaluation.results import FOLD
from hilum.evaluation.scope import Scope
from hilum.reading.wording import plural
from hilum.vocabulary import PNEUMONIA

LOW_SCORE = 0.1  # a list of lesions that reaches below this was made for AP, and one that does not was not


def notes(paired: Paired, cases: Sequence[Case], scope: Scope) -> list[str]:
    return [
        *paired.notes,
        *_on_matching(paired),
        *_on_answers(cases),
        *_on_decisions(cases, scope),
        *_on_truth(cases, scope),
        *_on_true_boxes(cases, scope),
        *_on_lesions(cases, scope),
    ]


def on_other_splits(manifest: Manifest, split: str | None) -> Iterator[str]:
    """A split may have any name, so a mistyped one would drop its films unseen."""
    known = {None, "train", "val", "test", split and split.lower()}
    if split and (others := Counter(row.split for row in manifest if row.split not in known)):
        named = ", ".join(f"{name!r} ({_films(count)})" for name, count in others.most_common(10))
        yield f"Not scored, in splits of other names: {named}."


def _films(count: int) -> str:
    return plural(count, "film")


def _on_matching(paired: Paired) -> Iterator[str]:
    if unmatched := paired.unmatched:
        yield f"Read, but not in the manifest: {_films(len(unmatched))}, such as {unmatched[0]}."
    if loose := paired.loosely_matched:
        yield (
            f"Matched only by the end of the path: {_films(len(loose))}, such as {loose[0]}. "
            "Check that these are the manifest's films."
        )
    if changed := [case.row.file for case in paired.cases.values() if case.changed]:
        yield (
            f"The file has changed since it was read: {_films(len(changed))}, such as {changed[0]}. "
            "The old readings are scored. Read these films again."
        )


def _on_answers(cases: Sequence[Case]) -> Iterator[str]:
    statuses = Counter(case.status for case in cases if case.row.label("frontal") != "0")
    words = {"unsuitable": "refused", "error": "with an error", "missing": "without a reading"}
    if unanswered := [f"{_films(statuses[s])} {word}" for s, word in words.items() if statuses[s]]:
        yield (
            f"No answer: {', '.join(unanswered)}. They count as wrong in decisions, boxes and masks. "
            "AUC, calibration and severity are of the answered films; see auc_worst_case."
        )
    if lost := [f for case in cases for name, f in case.mask_files.items() if name not in case.masks_given]:
        yield f"Masks that the readings name but that are not there: {len(lost):,}, such as {lost[0]}."


def _on_decisions(cases: Sequence[Case], scope: Scope) -> Iterator[str]:
    films = [
        [a for name, a in c.findings.items() if name in c.labels and name in scope.decided] for c in cases
    ]
    if uncertain := sum(any(each.decision == "uncertain" for each in answers) for answers in films):
        yield (
            f"Uncertain: {_films(uncertain)}. They count by their side of the threshold, "
            "and are left out only of the figures that end in if_sure."
        )
    if bare := sum(
        any(a.threshold is None and a.decision in (None, "uncertain") for a in of) for of in films
    ):
        yield f"Without a decision or a threshold: {_films(bare)}, called at {DEFAULT_THRESHOLD}."
    if undecided := [name for name in scope.findings if name in {*scope.labelled} - scope.decided]:
        yield f"No decision, so only AUC and calibration are scored: {', '.join(undecided)}."


def _on_truth(cases: Sequence[Case], scope: Scope) -> Iterator[str]:
    yield from (f"Not scored: {name}. {fault}" for name, fault in scope.unscored.items())
    rows = [case.row for case in cases]
    if len(splits := sorted({row.split for row in rows if row.split})) > 1:
        yield f"Splits {', '.join(splits)} are scored together. Choose one with the option `split`."
    folds = {(case.patient, fold) for case in cases if (fold := case.row.label(FOLD))}
    if spanning := sum(count > 1 for count in Counter(patient for patient, _ in folds).values()):
        yield f"Patients with films in several folds: {spanning:,}. The folds leak, and flatter the model."
    if anonymous := sum(not row.patient and not patient_key(row) for row in rows):
        yield f"Without a patient: {_films(anonymous)}. Each counts as one, so intervals may be too narrow."
    if others := sum(row.label("frontal") == "0" for row in rows):
        yield f"Labelled as not frontal: {_films(others)}. They count only in frontal.others_refused."
    graded = sum(bool(row.label("grade") and not row.label("pneumonia")) for row in rows)
    if graded and PNEUMONIA in scope.findings:
        yield f"Pneumonia is taken from the grade on {_films(graded)}: any grade but negative counts."
    for head, classes in scope.classes.items():
        given = {name for case in cases for name in case.classes.get(head, ())}
        if unknown := [name for name in classes if name not in given]:
            yield f"Labels of {head} that the reader has no class for: {', '.join(unknown[:10])}."


def _on_true_boxes(cases: Sequence[Case], scope: Scope) -> Iterator[str]:
    rows = [case.row for case in cases if "{" in "".join(case.row.values)]  # only these have notes on boxes
    annotated = [[row.boxes_of(name) or () for name in scope.boxed] for row in rows]
    if made := sum(any(box.origin == "model" for boxes in film for box in boxes) for film in annotated):
        yield f"The true boxes are model-labelled on {_films(made)}."
    if shared := sum(any(len({b.rater for b in boxes} - {None}) > 1 for boxes in film) for film in annotated):
        yield f"Several raters' boxes each count as a lesion on {_films(shared)}. Fuse them on import."


def _on_lesions(cases: Sequence[Case], scope: Scope) -> Iterator[str]:
    scored = [name for name in scope.boxed if name == PNEUMONIA or any(c.true_count(name) for c in cases)]
    listed = [c.lesions[name] for c in cases for name in scored if name in c.lesions and name in c.true_boxes]
    if not listed:
        return
    table = np.concatenate([NO_BOXES.table, *(each.table for each in listed)])
    lowest = table[:, 4].min(initial=np.inf)
    counts_all = scope.lesion_threshold is None and np.concatenate([each.shown for each in listed]).all()
    has_own_threshold = any(case.lesion_threshold is not None for case in cases)
    if len(table) and (table[:, :4] <= 1).all():
        yield "The readings' boxes all lie within 0 to 1. They are scored as pixels, not as fractions."
    # A shown lesion may have any score, so only faint ones prove that low scores were asked for.
    if lowest > LOW_SCORE or (counts_all and has_own_threshold):
        cut = "Few lesions of low score are listed" if len(table) else "No lesion is listed"
        yield f"{cut}, so AP, FROC and SIIM mAP are probably understated. Read with `min_score=0.01`."
    elif counts_all:
        yield (
            f"Lesions are listed down to a score of {lowest:.2g}, and all count in rsna_score, found and "
            "false_per_film. Give the model's own threshold as `lesion_threshold`."
        )
