"""What importing, exporting and splitting give back."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Outcome:
    """The `files` that were written, and `notes` for the user on what is in them and what was left out."""

    files: list[Path]
    notes: list[str]
