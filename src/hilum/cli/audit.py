"""`hilum data audit`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.messages import say
from hilum.cli.options import Overwrite
from hilum.cli.progress import progress_bar
from hilum.errors import HilumError


def audit(
    manifest: Annotated[Path, typer.Argument(help="The manifest.", metavar="FILMS.CSV")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for audit.html and audit.json.")],
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Try only this label for shortcuts; may be repeated."),
    ] = None,
    sample: Annotated[
        int, typer.Option(min=0, metavar="N", help="Films for the checks that need lungs; 0 for none.")
    ] = 1500,
    model: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The model that finds lungs, and whose training films are sought."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find leaks, copies, training films, shortcuts, bad files and stray boxes. Exits 1 on a leak."""
    from hilum.data import read_manifest
    from hilum.evaluation.audit import audit as check
    from hilum.report.audit import audit_outputs, print_audit, write_files

    films = read_manifest(manifest)
    with audit_outputs(out, manifest, overwrite) as outputs, progress_bar() as progress:
        found = check(films, labels=label or (), sample=sample, model=model, progress=progress)
        files = write_files(found, outputs)
    print_audit(found, files)
    for note in outputs.notes:
        say(note)
    if found.leaks:
        raise typer.Exit(1)
    if not found.counts["opened"]:
        raise HilumError(f"no film of {manifest} could be opened; its paths start from its own folder")
