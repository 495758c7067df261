"""`hilum ct`: from CT to synthetic films."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from hilum.cli.progress import progress_bar

app = typer.Typer(help="Make synthetic films from chest CTs.", no_args_is_help=True)


@app.command()
def project(
    ct: Annotated[Path, Argument(help="A folder of DICOM slices, or a NIfTI, NRRD or MHA file.")],
    out: Annotated[Path, Option(help="Folder for the films, masks and films.csv. CTs can share one.")],
    mask: Annotated[Path | None, Option(help="Lesions: a volume on any grid, non-zero inside.")] = None,
    lungs: Annotated[Path | None, Option(help="Lungs, likewise; without it, found by a threshold.")] = None,
    mask_label: Annotated[list[int] | None, Option(help="Only this label of --mask; repeatable.")] = None,
    lung_label: Annotated[list[int] | None, Option(help="Only this label of --lungs; repeatable.")] = None,
    lesions: Annotated[
        Literal["threshold", "simulated"] | None,
        Option(help="Without --mask: outline dense lung, or insert ground glass and consolidation."),
    ] = None,
    sweep: Annotated[
        int | None,
        Option(min=1, max=10_000, help="This many films, within ±10° and ±5°, from 1 m and 1.8 m."),
    ] = None,
    view: Annotated[
        Literal["PA", "AP"] | None,
        Option(case_sensitive=False, help="By default PA, and both in a sweep."),
    ] = None,
    size: Annotated[int, Option(help="Pixels on a film's longer side.")] = 1024,
    seed: Annotated[int, Option(min=0, help="Draws the sweep, simulated lesions and grain.")] = 0,
    series: Annotated[int | None, Option(help="Which of a folder's series; 1 has the most slices.")] = None,
    patient: Annotated[str | None, Option(help="Id for the manifest; by default a hash of the CT.")] = None,
    raw: Annotated[
        bool, Option("--raw", help="Write 4096 × ∫μ ds: no tone curve, and the couch stays.")
    ] = False,
) -> None:
    """Project a CT to 16-bit films with lung, lesion and depth masks, and a manifest for training."""
    from hilum import ct as library

    if sweep:
        poses = library.sweep(sweep, seed, [view] if view else ["PA", "AP"])
    else:
        poses = [library.Pose(view or "PA")]
    with progress_bar() as progress:
        written = library.project_ct(
            ct,
            out,
            mask=mask,
            mask_labels=mask_label or (),
            lungs=lungs,
            lung_labels=lung_label or (),
            lesions=lesions,
            poses=poses,
            size=size,
            seed=seed,
            series=series,
            patient=patient,
            raw=raw,
            progress=progress,
        )
    first = written[0]
    if chosen := first.label("series"):
        typer.echo(f"Took series {chosen}; --series takes another.", err=True)
    if sides := first.label("cut_sides"):
        typer.echo(f"The CT's field of view cuts the chest off at: {sides}.", err=True)
    if not first.lung_mask:
        typer.echo("No lungs were found, so there is no lung mask.", err=True)
    if millilitres := first.label("lesion_ml"):
        typer.echo(f"Lesions: {millilitres} mL ({first.mask_origin}).")
    typer.echo(f"Wrote {len(written)} film{'s' * (len(written) > 1)}, listed in {first.manifest}.")
