"""`hilum calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hilum.cli.options import Overwrite
from hilum.cli.progress import progress_bar
from hilum.errors import HilumError

if TYPE_CHECKING:
    from hilum.calibration import Target

_SHARE = "[FINDING=]SHARE"


def calibrate(
    films: Annotated[Path, typer.Argument(help="A manifest of your labelled films.")],
    out: Annotated[Path, typer.Option(help="The new model folder.")],
    model: Annotated[
        list[str] | None,
        typer.Option(help="The folder of the model or ensemble to refit; by default the shipped model."),
    ] = None,
    sensitivity: Annotated[
        list[str] | None,
        typer.Option(
            metavar=_SHARE,
            help="The share of films with a finding to put over its threshold: 0.9 for every finding, or "
            "effusion=0.9 for one. By default each finding keeps the target in the model's card.",
        ),
    ] = None,
    specificity: Annotated[
        list[str] | None,
        typer.Option(
            metavar=_SHARE, help="In its place, the share of films without the finding to keep under it."
        ),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(help="The split to fit on; by default val, or all films if there are no splits."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Refit a model's probabilities and thresholds on your own labelled films."""
    from hilum.calibration.site import TooFewFilms, held_apart
    from hilum.calibration.site import calibrate as refit
    from hilum.data import read_manifest
    from hilum.report.calibration import print_calibration

    if model and len(model) > 1:
        raise HilumError(
            "--model takes one folder here. To calibrate several models together, put their folders in one, "
            "with a members.txt that has each one's name on a line"
        )
    targets = _targets({"sensitivity": sensitivity or [], "specificity": specificity or []})
    manifest = read_manifest(films)
    split = split or ("val" if manifest.splits else None)
    rows = held_apart(manifest, split)
    try:
        with progress_bar() as progress:
            calibrated = refit(rows, out, model[0] if model else None, targets, progress, overwrite=overwrite)
    except TooFewFilms as error:
        if split is None:
            raise
        raise HilumError(
            f"{error} in the split {split}. Give it more films, as hilum data split --val 0.3 does, or use a "
            "manifest without splits of films that the model has not learnt from"
        ) from error
    print(f"Fitted on {calibrated.card.calibration.films} of {len({row.path for row in rows})} films.")
    print_calibration(calibrated)
    print(f"Read with it: hilum read FILMS --model {out} --out readings")


def _targets(options: dict[str, list[str]]) -> "dict[str, Target]":
    """The target of each finding that is named, and under `OTHERS` that of all the others."""
    from hilum.calibration import OTHERS, Target
    from hilum.data.columns import parse_number
    from hilum.vocabulary import finding_name

    targets = {}
    for kind, text in ((kind, text) for kind, texts in options.items() for text in texts):
        finding, _, share = text.rpartition("=")
        if (name := finding_name(finding) or OTHERS) in targets:
            raise HilumError(
                f"give {finding or 'the findings'} one --sensitivity or one --specificity, not several"
            )
        try:
            targets[name] = Target(**{kind: parse_number(share, thousands_possible=False)})
        except ValueError as error:
            raise HilumError(f"--{kind} takes a share, as in 0.9 or effusion=0.9: {error}") from error
    return targets
