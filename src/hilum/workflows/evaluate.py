"""`hilum evaluate` as one call."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from hilum.data import read_manifest
from hilum.errors import HilumError
from hilum.evaluation import Evaluation, evaluate, reader_study
from hilum.evaluation import compare as compare_readers
from hilum.evaluation.paired import readings_file
from hilum.outputs import output_folder
from hilum.parallel import Progress, silent
from hilum.report.evaluation.assessment import Assessment
from hilum.report.evaluation.page import FILES, write_assessment
from hilum.vocabulary import PNEUMONIA


def assess(
    readings: Sequence[Path],
    truth: Path,
    *,
    out: Path | None = None,
    where: Iterable[str] = (),
    compare: Sequence[Path] = (),
    compare_threshold: float | None = None,
    ratings: Path | None = None,
    target: str = PNEUMONIA,
    model: str | Path | None = None,
    worst: int = 4,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Assessment:
    """Evaluate one reader's folds, `compare` it with another and with people, and write it all to `out`.

    `where` has conditions such as "rater=A". The other `options` are those of `evaluate`.
    """
    if ratings is None and target.lower() != PNEUMONIA:
        raise HilumError("`target` needs `ratings`. For a further AUC of the readings alone, use `grouping`")
    if compare_threshold is not None and not compare:
        raise HilumError("`compare_threshold` needs `compare`")
    inputs = [*map(readings_file, [*readings, *compare]), truth, ratings]
    with (
        output_folder(out, "evaluate", FILES, inputs=inputs, overwrite=overwrite)
        if out
        else nullcontext() as outputs
    ):
        manifest, rated = read_manifest(truth), read_manifest(ratings) if ratings else None
        options |= {"where": dict(map(_condition, where)), "progress": progress}

        def score(folds: Sequence[Path], **own: Any) -> Evaluation:
            return evaluate(
                {str(f): f for f in folds} if len(folds) > 1 else folds[0], manifest, **options | own
            )

        evaluation = score(readings, model=model)
        threshold = {} if compare_threshold is None else {"lesion_threshold": compare_threshold}
        comparison = compare_readers(evaluation, score(compare, **threshold)) if compare else None
        study = None if rated is None else reader_study(evaluation, rated, target=target, progress=progress)
        assessment = Assessment(evaluation, comparison, study, worst)
        if outputs:
            write_assessment(assessment, outputs)
    return assessment


def _condition(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not equals:
        raise HilumError(f"`where` takes a column and its value, such as source=siim, not {text!r}")
    return column.strip(), value.strip()
