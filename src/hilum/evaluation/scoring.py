"""Scoring a reader against a manifest."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from hilum.data import Manifest, ManifestSource, read_manifest
from hilum.data.row import positions_of
from hilum.errors import HilumError
from hilum.evaluation.best_box import best_box_measure
from hilum.evaluation.bootstrap import Bootstrap, Measure
from hilum.evaluation.cases import Case, unread_cases
from hilum.evaluation.detection import boxes_measure, lesion_types, types_measure
from hilum.evaluation.diagnosis import appearance_measure, classes_measure, frontal_measure
from hilum.evaluation.findings import finding_measure, mean_auc_measure, priority_measure
from hilum.evaluation.folds import averaged, pooled
from hilum.evaluation.masks import mask_measure, touched_measure
from hilum.evaluation.notes import notes, on_other_splits
from hilum.evaluation.numbers import number_measure
from hilum.evaluation.paired import Paired, Readings, pair, readings_file
from hilum.evaluation.results import FOLD, Evaluation, Scores
from hilum.evaluation.scope import Grouping, Scope
from hilum.evaluation.seen import SeenCheck
from hilum.evaluation.siim import GRADES, siim_measure
from hilum.evaluation.subgroups import DEFAULT_BY, DERIVED, SEEN, subgroups
from hilum.evaluation.truth import require_agreement, rows_by_film, select_rows
from hilum.model.folder import named_folder
from hilum.parallel import Progress, silent, threaded
from hilum.reading.run import Run
from hilum.vocabulary import OPACITY, PNEUMONIA

STATUSES = ("ok", "unsuitable", "error", "missing")


def evaluate(
    readings: Readings | Mapping[str, Readings],
    truth: ManifestSource,
    *,
    split: str | None = None,
    where: Mapping[str, str] | None = None,
    by: Sequence[str] | None = None,
    groupings: Iterable[str] = (),
    lesion_threshold: float | None = None,
    model: str | Path | None = None,
    resamples: int = 1000,
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Score readings against a manifest or a DataFrame of labels, on whatever labels both have.

        result = evaluate(reader.read_many(paths), manifest, split="val", by=["source"], resamples=0)
        result.overall.values["pneumonia.auc"]
        result.by["source"]["siim"].figures["boxes.ap50"].low

    `readings` is the path of a `readings.jsonl` or of a CSV of probabilities, such a DataFrame, or any
    iterable of `Reading`s. They are taken one at a time, and no mask is kept. A reading's `source` is its
    row's `file`, or any path to the same film. Several folds are a mapping from each fold's name to its
    readings.

    Every film of `split` whose cells are as in `where` is scored. One that was refused, failed or has no
    reading counts as wrong in decisions, boxes and masks; each `Metric` also has its value without those.

    `by` names the columns of the subgroups: by default source, view, sex, age and fold; "scanner" and "month"
    come from header columns. `groupings` asks for further AUCs, as in "triage=covid/other". AP wants lesions
    down to a low score; the RSNA score and the share of boxes found count those that are not `faint`, or
    those from `lesion_threshold` up if it is given. The notes say which films the readings' model was trained
    or calibrated on; `model` is its folder, if that is neither the shipped one nor near the readings.
    Intervals come from `resamples` draws of patients, and 0 gives none.
    """
    bootstrap, chosen = Bootstrap(resamples, seed), [Grouping.parse(text) for text in groupings]
    if lesion_threshold is not None and not math.isfinite(lesion_threshold):
        raise HilumError("the lesion threshold must be a number")
    manifest = read_manifest(truth)
    manifest.require([column for column in by or () if column.lower() not in DERIVED])
    films = rows_by_film(select_rows(manifest, split, where or {}))
    unread = unread_cases(films)
    columns = (
        by if by is not None else [name for name in DEFAULT_BY if name in positions_of(manifest.columns)]
    )
    seen = SeenCheck(model and named_folder(model), _places(readings, manifest), progress)

    def score(paired: Paired, columns: Sequence[str]) -> Evaluation:
        scope = Scope.of(list(paired.cases.values()), chosen, lesion_threshold)
        require_agreement(films, scope.truth_columns, "Choose the truth, as by `where=rater=A`")
        cases, on_seen = seen.marked([scope.completed(case) for case in paired.cases.values()])
        if by is None and len({case.seen for case in cases}) > 1:
            columns = [SEEN, *columns]
        cautions = [*on_seen, *notes(paired, cases, scope), *on_other_splits(manifest, split)]
        return _score(cases, scope, columns, cautions, bootstrap, progress)

    if not isinstance(readings, Mapping):
        return score(pair(readings, manifest, unread, progress), columns)
    folds = {name: pair(fold, manifest, unread, progress) for name, fold in readings.items()}
    if together := pooled(folds):
        return score(together, [*columns, FOLD])
    return averaged({name: score(fold, columns) for name, fold in folds.items()})


def _places(readings: Readings | Mapping[str, Readings], manifest: Manifest) -> list[Path]:
    """The folders in which the model of saved readings may lie; none for readings in memory."""
    saved = readings.values() if isinstance(readings, Mapping) else [readings]
    runs = [readings_file(each).absolute().parent for each in saved if isinstance(each, str | Path | Run)]
    near = [Path.cwd(), manifest.path.absolute().parent, *runs, *(run.parent for run in runs)]
    return list(dict.fromkeys(near)) if runs else []


def _score(
    cases: list[Case],
    scope: Scope,
    by: Sequence[str],
    cautions: list[str],
    bootstrap: Bootstrap,
    progress: Progress,
) -> Evaluation:
    types = lesion_types(cases)
    groups = {column: found for column in map(str.lower, by) if (found := subgroups(cases, column))}
    for column in (column for column in map(str.lower, by) if column in DERIVED and column not in groups):
        cautions.append(f"No film has a {column}, in the manifest's header columns or in a DICOM header.")
    measures = [measure for measure in _measures(cases, scope, types) if len(measure.patients)]
    if not measures:
        read = sum(case.status == "ok" for case in cases)
        nothing = (
            f"nothing can be scored: the {read:,} readings with status ok give no finding that is labelled "
            f"in the manifest. They could be scored on: {', '.join(scope.truth_columns)}"
        )
        raise HilumError(next(iter(scope.unscored.values()), nothing))
    parts = [group for found in groups.values() for group in found.values() if len(group) < len(cases)]
    total, done = len(cases) + sum(map(len, parts)), 0

    def scores(films: list[Case], of: Iterable[Measure]) -> Scores:
        nonlocal done
        progress("Scoring", done, total)
        figures = [*(threaded if bootstrap.resamples else map)(bootstrap.metrics, of)]
        done += len(films)
        return Scores(_counts(films), {name: figure for some in figures for name, figure in some.items()})

    overall = scores(cases, measures)
    scored = {
        column: {
            name: overall if len(group) == len(cases) else scores(group, _measures(group, scope, types))
            for name, group in found.items()
        }
        for column, found in groups.items()
    }
    progress("Scoring", total, total)
    details = {measure.name: found for measure in measures if (found := measure.details())}
    models = tuple(dict.fromkeys(case.model for case in cases if case.model))
    findings = tuple(name for name in scope.findings if name in scope.labelled)
    threshold = _own_threshold(cases) if scope.lesion_threshold is None else scope.lesion_threshold
    return Evaluation(models, overall, scored, cautions, bootstrap, threshold, findings, details, cases)


def _own_threshold(cases: Sequence[Case]) -> float | None:
    """The readings' threshold for lesions of pneumonia, if they agree on one."""
    thresholds = {case.lesion_threshold for case in cases if PNEUMONIA in case.lesions}
    return thresholds.pop() if len(thresholds) == 1 else None


def _counts(cases: Sequence[Case]) -> dict[str, int]:
    statuses = Counter(case.status for case in cases)
    patients = len({case.patient for case in cases})
    return {"films": len(cases), "patients": patients} | {status: statuses[status] for status in STATUSES}


def _measures(cases: Sequence[Case], scope: Scope, types: Sequence[str]) -> Iterator[Measure]:
    films = [case for case in cases if case.row.label("frontal") != "0"]
    yield mean_auc_measure(films, scope.findings)
    yield from (finding_measure(films, name, name in scope.decided) for name in scope.findings)
    if scope.has_priority:
        yield priority_measure(films, scope.labelled)
    for head, classes in scope.classes.items():
        yield classes_measure(films, head, classes, scope.groupings)
    if scope.has_appearance:
        yield appearance_measure(films)
    for name in scope.boxed:
        yield boxes_measure(films, name)
        yield best_box_measure(films, name)
    if types:
        yield types_measure(films, types)
    if set(GRADES) <= set(scope.classes.get("grade", ())):
        yield siim_measure(films, PNEUMONIA in scope.boxed)
    yield from (mask_measure(films, name) for name in scope.masks)
    if OPACITY in scope.masks:
        yield touched_measure(films)
    yield from (number_measure(films, number) for number in scope.numbers)
    yield frontal_measure(cases)
