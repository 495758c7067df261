"""What every format is read into, before its films have been found."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from hilum.data.box import Box
from hilum.data.columns import normalise, pneumonia_of
from hilum.data.formats.outline import Outline
from hilum.errors import HilumError

FRACTIONS = (1.0, 1.0)
"""The `size` of an entry whose coordinates are fractions of the film."""

_LUNGS = {"lung", "lungs", "left lung", "right lung", "lung left", "lung right"}


@dataclass
class Entry:
    """A film's labels under the `name` that its format gives it: a path, with or without a suffix.

    `size` is the width and height of the film that was drawn on, where the format tells.
    `study` stands in for the patient if neither the labels nor a DICOM header name one.
    """

    name: str
    cells: dict[str, object] = field(default_factory=dict)
    boxes: list[Box] | None = None
    size: tuple[float, float] | None = None
    study: str | None = None
    lesion_outlines: dict[Box, Outline] = field(default_factory=dict)
    lung_outlines: list[Outline] = field(default_factory=list)

    @property
    def pneumonia(self) -> str | None:
        return pneumonia_of(self.cells.get("pneumonia"), self.cells.get("grade"))

    def mark(self, box: Box, outline: Outline | None = None) -> bool:
        """Add a lesion or, given the outline of one, a lung. False if it has no area and is left out."""
        if not (box.x1 > box.x0 and box.y1 > box.y0):
            return False
        if outline and box.type.lower().replace("_", " ") in _LUNGS:
            self.lung_outlines.append(outline)
            return True
        self.boxes = self.boxes or []
        self.boxes.append(box)
        if outline:
            self.lesion_outlines[box] = outline
        return True

    def describe(self, attributes: Mapping[str, Any]) -> None:
        """Take an annotation tool's attributes as cells, under another name if a value misfits ours."""
        for name, value in attributes.items():
            cell = "" if value is None or isinstance(value, list | dict) else str(value).strip()
            if cell and name.strip():
                column = f"given_{name}"
                if name.lower() not in ("file", "boxes", "lung_mask", "opacity_mask"):
                    with suppress(ValueError):
                        cell, column = normalise(name.lower(), cell), name
                self.cells[column] = cell


@dataclass
class Labels:
    """The `entries` of one source, whose names are relative to `home` unless films are sought elsewhere.

    `source` names a public data set, and `suffix` is what its names lack. `other_diseases` says that its
    boxes also mark other things than pneumonia, and `exhaustive` that a film's boxes mark all there is.
    `inputs` are the files that were read, and `notes` are for the user.
    """

    format: str
    home: Path
    inputs: list[Path]
    entries: list[Entry]
    notes: list[str] = field(default_factory=list)
    source: str | None = None
    suffix: str = ""
    other_diseases: bool = False
    exhaustive: bool = True

    @property
    def place(self) -> Path:
        """The one file that was read, or else the folder."""
        return self.inputs[0] if len(self.inputs) == 1 else self.home

    def note(self, count: int, what: str) -> None:
        """Tell the user a count, unless it is zero."""
        if count:
            self.notes.append(f"{what}: {count:,}")


def type_named(name: object) -> str:
    """A lesion type from a list of classes."""
    if name is None or isinstance(name, list | dict):  # YAML's aliases can nest without bound
        raise ValueError(f"a class's name is {'empty' if name is None else 'a list'}")
    return str(name).strip()


def read_json(path: Path) -> Any:
    data = path.read_bytes()
    try:  # unlike `json.loads`, this refuses endless nesting, and text that could not be written again
        return from_json(data.decode(json.detect_encoding(data)))
    except ValueError as error:
        raise HilumError(f"{path} is not valid JSON: {error}") from error


@contextmanager
def checking(path: Path) -> Iterator[Callable[[str], Any]]:
    """Yield `at(place)`, a context that notes a malformed item and goes on; raise them all at the end."""
    problems: list[str] = []

    @contextmanager
    def at(place: str) -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            problems.append(f"{path}, {place}: {error} is missing")
        except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
            problems.append(f"{path}, {place}: {error}")

    yield at
    if problems:
        more = [f"and {len(problems) - 20:,} more"] if len(problems) > 20 else []
        raise HilumError("\n".join(problems[:20] + more))
