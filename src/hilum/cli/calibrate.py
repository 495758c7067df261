"""`hilum calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.progress import progress_bar
from hilum.errors import HilumError


def calibrate(
    films: Annotated[Path, typer.Argument(help="A manifest of your labelled films.")],
    out: Annotated[Path, typer.Option(help="The new model folder.")],
    model: Annotated[
        list[str] | None,
        typer.Option(help="The folder of the model or ensemble to refit; by default the shipped model."),
    ] = None,
    sensitivity: Annotated[
        float, typer.Option(help="The share of pneumonias to put over the threshold.")
    ] = 0.9,
    split: Annotated[
        str | None,
        typer.Option(help="The split to fit on; by default val, or all films if there are no splits."),
    ] = None,
) -> None:
    """Refit a model's probabilities and thresholds on your own labelled films."""
    from hilum.data import read_manifest
    from hilum.reading.calibration import TooFewFilms, held_apart
    from hilum.reading.calibration import calibrate as refit

    if model and len(model) > 1:
        raise HilumError(
            "--model takes one folder here. To calibrate several models together, put their folders in one, "
            "with a members.txt that has each one's name on a line"
        )
    manifest = read_manifest(films)
    split = split or ("val" if manifest.splits else None)
    rows = held_apart(manifest, split)
    try:
        with progress_bar() as progress:
            fitted = refit(rows, out, model[0] if model else None, sensitivity, progress).calibration
    except TooFewFilms as error:
        if split is None:
            raise
        raise HilumError(
            f"{error} in the split {split}. Give it more films, as hilum data split --val 0.3 does, or use a "
            "manifest without splits of films that the model has not learnt from"
        ) from error
    low, high = fitted.uncertain
    print(f"Fitted on {fitted.films} of {len({row.path for row in rows})} films.")
    print(f"The threshold is {fitted.threshold:g}, and from {low:g} to {high:g} the decision is uncertain.")
    for name, each in fitted.type_precision.items():
        print(
            f"{name}: right for {each.precision:.0%} of {each.boxes} boxes (at least {each.at_least:.0%}), "
            f"where a guess gets {each.share:.0%}; {'named' if name in fitted.named_types else 'not named'}."
        )
    print(f"Read with it: hilum read FILMS --model {out} --out readings")
