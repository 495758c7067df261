"""`hilum train`."""

from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.messages import say
from hilum.cli.options import Overwrite
from hilum.cli.progress import progress_bar
from hilum.errors import HilumError, needs_extra


def train(
    recipe: Annotated[str | None, typer.Argument(help="A built-in recipe's name, or a TOML file.")] = None,
    data: Annotated[Path | None, typer.Option(help="The manifest, films.csv.")] = None,
    out: Annotated[Path | None, typer.Option(help="The model folder to make, or to go on in.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe.")
    ] = None,
    show: Annotated[bool, typer.Option("--print", help="Print the recipe, to edit, and stop.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Train a model, or fine-tune one. Without a recipe, list the built-in ones."""
    from hilum.data import read_manifest
    from hilum.training.recipe import load_recipe, recipe_file, recipe_names

    if recipe is None:
        for name in recipe_names():
            print(f"{name:28}{load_recipe(name).description}")
        return
    loaded = load_recipe(recipe, changes or ())
    if show and changes:
        raise HilumError("--print gives the recipe's file as it is: leave out --set, and edit the copy")
    if show:
        print(recipe_file(recipe).read_text(encoding="utf-8"), end="")
        return
    if data is None or out is None:
        raise HilumError("train needs --data films.csv and --out DIR")
    manifest = read_manifest(data)
    with needs_extra("train"):
        from hilum.training import train as run
        from hilum.training.processes import rank
    if rank():  # one of torchrun's further processes
        run(loaded, manifest, out, overwrite=overwrite)
        return
    with progress_bar() as progress:
        run(loaded, manifest, out, progress, say, overwrite=overwrite)
    print(f"The model is in {out}.")
    print(f"Read with it: hilum read FILMS --model {out} --out readings")
