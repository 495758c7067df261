"""What a reader of the figures must be told."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hilum.data import Manifest
from hilum.evaluation.cases import Case
from hilum.evaluation.diagnosis import DEFAULT_THRESHOLD
from hilum.evaluation.paired import Paired
from hilum.evaluation.results import FOLD
from hilum.evaluation.scope import Scope

LOW_SCORE = 0.1  # a list of lesions that reaches below this was made for AP, and one that does not was not


def notes(paired: Paired, scope: Scope) -> list[str]:
    cases = list(paired.cases.values())
    return [*_on_matching(paired), *_on_answers(cases), *_on_truth(cases, scope), *_on_lesions(cases, scope)]


def on_other_splits(manifest: Manifest, split: str | None) -> Iterator[str]:
    """A split may have any name, so a mistyped one would drop its films unseen."""
    known = {None, "train", "val", "test", split and split.lower()}
    if split and (others := Counter(row.split for row in manifest if row.split not in known)):
        named = ", ".join(f"{name!r} ({_films(count)})" for name, count in others.most_common(10))
        yield f"Not scored, in splits of other names: {named}."


def _films(count: int) -> str:
    return f"{count:,} film{'s' * (count != 1)}"


def _on_matching(paired: Paired) -> Iterator[str]:
    if strangers := paired.strangers:
        yield f"Read, but not in the manifest: {_films(len(strangers))}, such as {strangers[0]}."
    if loose := paired.loosely_matched:
        yield (
            f"Matched only by the end of the path: {_films(len(loose))}, such as {loose[0]}. "
            "Check that these are the manifest's films."
        )


def _on_answers(cases: Sequence[Case]) -> Iterator[str]:
    statuses = Counter(case.status for case in cases if case.row.label("frontal") != "0")
    words = {"unsuitable": "refused", "error": "with an error", "missing": "without a reading"}
    if unanswered := [f"{_films(statuses[s])} {word}" for s, word in words.items() if statuses[s]]:
        yield (
            f"No answer: {', '.join(unanswered)}. They count as wrong in decisions, boxes and masks. "
            "AUC, calibration and severity are of the answered films; see auc_worst_case."
        )
    findings = [case.pneumonia for case in cases if case.pneumonia and case.row.class_label("pneumonia")]
    if uncertain := sum(finding.decision == "uncertain" for finding in findings):
        yield (
            f"Uncertain: {_films(uncertain)}. They count by their side of the threshold, "
            "and are left out only of the figures that end in if_sure."
        )
    if bare := sum(f.threshold is None and f.decision in (None, "uncertain") for f in findings):
        yield f"Without a decision or a threshold: {_films(bare)}, called at {DEFAULT_THRESHOLD}."
    if lost := [f for case in cases for name, f in case.mask_files.items() if name not in case.masks_given]:
        yield f"Masks that the readings name but that are not there: {len(lost):,}, such as {lost[0]}."


def _on_truth(cases: Sequence[Case], scope: Scope) -> Iterator[str]:
    rows = [case.row for case in cases]
    if len(splits := sorted({row.split for row in rows if row.split})) > 1:
        yield f"Splits {', '.join(splits)} are scored together. Training films flatter a model; use --split."
    folds = {(case.patient, fold) for case in cases if (fold := case.row.label(FOLD))}
    if spanning := sum(count > 1 for count in Counter(patient for patient, _ in folds).values()):
        yield f"Patients with films in several folds: {spanning:,}. The folds leak, and flatter the model."
    if anonymous := sum(not row.patient for row in rows):
        yield f"Without a patient: {_films(anonymous)}. Each counts as one, so intervals may be too narrow."
    if others := sum(row.label("frontal") == "0" for row in rows):
        yield f"Labelled as not frontal: {_films(others)}. They count only in frontal.others_refused."
    graded = sum(bool(row.label("grade") and not row.label("pneumonia")) for row in rows)
    if graded and "pneumonia" in scope.findings:
        yield f"Pneumonia is taken from the grade on {_films(graded)}: any grade but negative counts."
    for head, classes in scope.classes.items():
        given = {name for case in cases for name in case.classes.get(head, ())}
        if unknown := [name for name in classes if name not in given]:
            yield f"Labels of {head} that the reader has no class for: {', '.join(unknown[:10])}."
    if "lesions" in scope.findings:
        annotated = [row.boxes or () for row in rows if "{" in (row.label("boxes") or "")]
        if made := sum(any(box.origin == "model" for box in boxes) for boxes in annotated):
            yield f"The true boxes are model-labelled on {_films(made)}."
        if shared := sum(len({box.rater for box in boxes} - {None}) > 1 for boxes in annotated):
            yield f"Several raters' boxes each count as a lesion on {_films(shared)}. Fuse them on import."


def _on_lesions(cases: Sequence[Case], scope: Scope) -> Iterator[str]:
    lesions = [case.lesions.table for case in cases if case.lesions and case.true_boxes]
    lowest = min((table[:, 4].min() for table in lesions if len(table)), default=None)
    if lowest is not None and all((table[:, :4] <= 1).all() for table in lesions):
        yield "The readings' boxes all lie within 0 to 1. They are scored as pixels, not as fractions."
    if lesions and (lowest is None or lowest > LOW_SCORE):
        cut = "No lesion is listed" if lowest is None else f"No lesion scores under {lowest:.2f}"
        yield f"{cut}, so AP, FROC and SIIM mAP are probably understated. Read with --min-score 0.01."
    elif lesions and scope.lesion_threshold is None:
        yield (
            f"Lesions are listed down to a score of {lowest:.2g}, and all count in rsna_score, found and "
            "false_per_film. Give the model's own threshold with --lesion-threshold."
        )
