"""What importing, exporting and splitting give back, and the inputs that they must spare."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from hilum.errors import HilumError


@dataclass(frozen=True)
class Outcome:
    """The `files` that were written, and `notes` for the user on what is in them and what was left out."""

    files: list[Path]
    notes: list[str]


def spare_inputs(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output file that is a folder or one of the inputs, under any name."""
    if out.is_dir():
        raise HilumError(f"{out} is a folder; name the file to write")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise HilumError(f"{out} is an input and is not overwritten; choose another --out")
