"""`hilum evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.messages import with_flags
from hilum.cli.options import Overwrite
from hilum.cli.progress import progress_bar


def evaluate(
    readings: Annotated[
        list[Path],
        typer.Argument(
            metavar="READINGS...", help="A readings.jsonl or a CSV of probabilities; or one for each fold."
        ),
    ],
    truth: Annotated[Path, typer.Option(metavar="CSV", help="The manifest with the labels.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for evaluation.json and evaluation.html.")
    ] = None,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Score only this split.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Score only such rows. May be repeated.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Subgroups: scanner, month or any columns. By default source,view,sex,age,fold.",
        ),
    ] = None,
    grouping: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SIDES", help="A further AUC, such as triage=covid/other+normal. May be repeated."
        ),
    ] = None,
    lesion_threshold: Annotated[
        float | None,
        typer.Option(metavar="S", help="Count lesions from this score up, not as the reader shows them."),
    ] = None,
    compare: Annotated[
        list[Path] | None, typer.Option(metavar="READINGS", help="A second reader, for a paired test.")
    ] = None,
    compare_threshold: Annotated[
        float | None, typer.Option(metavar="S", help="The second reader's --lesion-threshold, if it differs.")
    ] = None,
    ratings: Annotated[
        Path | None, typer.Option(metavar="CSV", help="People's ratings and masks, for a reader study.")
    ] = None,
    target: Annotated[
        str, typer.Option(metavar="SIDES", help="What the people rated: a finding, or such as triage=covid.")
    ] = "pneumonia",
    model: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The readings' model, to tell which films it was trained on."),
    ] = None,
    resamples: Annotated[
        int, typer.Option(metavar="N", help="Resamples of patients; 0 for no intervals.")
    ] = 1000,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the resamples.")] = 0,
    worst: Annotated[
        int, typer.Option(metavar="N", min=0, max=100, help="Films shown for each kind of mistake.")
    ] = 4,
    overwrite: Overwrite = False,
) -> None:
    """Score any reader's readings against a manifest, with 95% intervals by patient."""
    from hilum.report.evaluation import print_assessment
    from hilum.workflows.evaluate import assess

    with progress_bar() as progress:
        assessment = assess(
            readings,
            truth,
            out=out,
            compare=compare or (),
            compare_threshold=compare_threshold,
            ratings=ratings,
            target=target,
            model=model,
            worst=worst,
            overwrite=overwrite,
            progress=progress,
            split=split,
            where=where or (),
            by=None
            if by is None
            else [column.strip() for column in ",".join(by).split(",") if column.strip()],
            groupings=grouping or (),
            lesion_threshold=lesion_threshold,
            resamples=resamples,
            seed=seed,
        )
    print_assessment(assessment, out, with_flags)
