"""`hilum read`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.progress import progress_bar
from hilum.errors import HilumError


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
            "--format", metavar="A,B", help="Also write any of: png, html, csv, embedding, coco, siim."
        ),
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="DIR", help="A model folder, in place of the shipped model.")
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(metavar="S", help="List lesions down to this score, not to the model's threshold."),
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Read only this split of a manifest.")
    ] = None,
) -> None:
    """Read chest films for pneumonia. Exits 1 if a file could not be opened as a film."""
    from hilum.report.batch import read_batch
    from hilum.report.terminal_table import print_run

    if model and len(model) > 1:
        raise HilumError("give one --model; a run cannot combine several")
    try:
        with progress_bar() as progress:
            run = read_batch(
                paths,
                out,
                formats=formats or (),
                model=model[0] if model else None,
                min_score=min_score,
                split=split,
                progress=progress,
            )
    except BaseException as error:
        for note in getattr(error, "__notes__", ()):
            print(note, file=sys.stderr)
        raise
    print_run(run)
    raise typer.Exit(1 if run.counts["error"] else 0)
