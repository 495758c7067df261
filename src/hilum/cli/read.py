"""`hilum read`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.messages import telling_notes
from hilum.cli.options import Overwrite
from hilum.cli.progress import progress_bar


def read(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Films, folders (searched in depth) or manifests.", readable=False
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for readings.jsonl and the masks.")],
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format", metavar="A,B", help="Also write any of: png, dicom, html, csv, embedding, coco, siim."
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="A model in place of the shipped one; several make an ensemble."),
    ] = None,
    weight: Annotated[
        list[float] | None, typer.Option(metavar="W", help="A weight for each --model, in their order.")
    ] = None,
    tta: Annotated[bool, typer.Option("--tta", help="Read each film's mirror image too.")] = False,
    top: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="List at most N lesions of each finding.")
    ] = None,
    explain: Annotated[
        str | None,
        typer.Option(metavar="HEAD[=CLASS]", help="Draw a class activation map, as for grade=typical."),
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(metavar="S", help="List lesions down to this score, not to the model's threshold."),
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Read only this split of a manifest.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Read in N processes, not in one for each core.")
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="Give up on a film after so long.")] = 60,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Read on the workers of this dask scheduler.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Read chest films, and rank them by what is found. Exits 1 if a file could not be opened as a film.

    If it is stopped or killed, the same command goes on from where it was.
    """
    from hilum.report.terminal_table import print_run
    from hilum.workflows.read.batch import read_batch

    with telling_notes(), progress_bar() as progress:
        run = read_batch(
            paths,
            out,
            formats=formats or (),
            model=model,
            weights=weight,
            tta=tta,
            top=top,
            explain=explain,
            min_score=min_score,
            split=split,
            workers=workers,
            timeout=timeout,
            cluster=cluster,
            overwrite=overwrite,
            progress=progress,
        )
    print_run(run)
    raise typer.Exit(1 if run.counts["error"] else 0)
