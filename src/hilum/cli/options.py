"""Options that several commands share."""

from typing import Annotated

from typer import Option

Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace files in the way that were edited, or are not this command's.")
]
