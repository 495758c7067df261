"""What every format is read into, before its films have been found."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from hilum.data.box import Box
from hilum.data.columns import names_file, normalise, pneumonia_of
from hilum.data.formats.outline import Outline
from hilum.data.table import Problem
from hilum.errors import HilumError

_MALFORMED = (KeyError, ValueError, TypeError, IndexError, AttributeError, OverflowError)

FRACTIONS = (1.0, 1.0)
"""The `size` of an entry whose coordinates are fractions of the film."""


@dataclass
class LabelledFilm:
    """An entry of a source: a film's labels, under the `name` that its format gives it.

    The name is a path, with or without a suffix.
    `size` is the width and height of the film that was drawn on, where the format tells.
    `study` stands in for the patient if neither the labels nor a DICOM header name one.
    `boxes` are all that were drawn, until `assign_boxes` leaves only pneumonia's and fills `masks`.
    An entry is `incomplete` if an annotation was left out, so that what it lacks is not known to be absent.
    `lesion_free` is set where hilum wrote the source, and says whether the film is known to have no lesion.
    """

    name: str
    cells: dict[str, object] = field(default_factory=dict)
    boxes: list[Box] | None = None
    size: tuple[float, float] | None = None
    study: str | None = None
    finding_boxes: list[Box] = field(default_factory=list)
    outlines: dict[Box, Outline] = field(default_factory=dict)
    masks: dict[str, list[Outline]] = field(default_factory=dict)
    incomplete: bool = False
    lesion_free: bool | None = None

    @property
    def pneumonia(self) -> str | None:
        return pneumonia_of(self.cells.get("pneumonia"), self.cells.get("grade"))

    def mark(self, box: Box, outline: Outline | None = None) -> None:
        """Add a box, and its outline if it has one."""
        self.boxes = self.boxes or []
        self.boxes.append(box)
        if outline:
            self.outlines[box] = outline

    def describe(self, attributes: Mapping[str, Any]) -> None:
        """Take an annotation tool's attributes as cells, under another name if a value misfits ours."""
        for name, value in attributes.items():
            cell = "" if value is None or isinstance(value, list | dict) else str(value).strip()
            if cell and name.strip():
                column = f"given_{name}"
                if name.lower() not in ("boxes", "finding_boxes") and not names_file(name.lower(), cell):
                    with suppress(ValueError):
                        cell, column = normalise(name.lower(), cell), name
                self.cells[column] = cell


@dataclass
class Labels:
    """The `entries` of one source, whose names are relative to `home` unless films are sought elsewhere.

    `source` names a public data set, and `suffix` is what its names lack. `inputs` are the files that were
    read. `other_diseases` says that it is a public set of many findings, `exhaustive` that a film's boxes
    mark all there is, and `states_findings` that its cells, and not its boxes, say which findings are absent.
    `types` are those that it lists. It may say that some are `lesion_types`, which are pneumonia's, or
    `finding_types`, each with its finding. `unmatched` are the rows of a label sheet that found no film. The
    cells of `report_findings` are -1 where a report was uncertain, and None where it was silent.
    """

    format: str
    home: Path
    inputs: list[Path]
    entries: list[LabelledFilm]
    notes: list[str] = field(default_factory=list)
    source: str | None = None
    suffix: str = ""
    other_diseases: bool = False
    exhaustive: bool = True
    states_findings: bool = False
    types: list[str] = field(default_factory=list)
    lesion_types: set[str] = field(default_factory=set)
    finding_types: dict[str, str] = field(default_factory=dict)
    report_findings: list[str] = field(default_factory=list)
    unmatched: list[Problem] = field(default_factory=list)

    @property
    def place(self) -> Path:
        """The one file that was read, or else the folder."""
        return self.inputs[0] if len(self.inputs) == 1 else self.home

    def note(self, count: int, what: str) -> None:
        """Tell the user a count, unless it is zero."""
        if count:
            self.notes.append(f"{what}: {count:,}")

    def note_broken(self, problems: Sequence[object]) -> None:
        self.note(len(problems), f"broken annotations (such as {next(iter(problems), '')}), left out")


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


class Checks:
    """The malformed items of one file. Each method is a context that notes an error and goes on."""

    def __init__(self, path: Path) -> None:
        self.path, self.good = path, 0
        self.fatal: list[str] = []
        self.broken: list[str] = []

    @contextmanager
    def required(self, place: str) -> Iterator[None]:
        """An error here stops the import."""
        try:
            yield
        except _MALFORMED as error:
            self.fatal.append(_problem(place, error))

    @contextmanager
    def annotation(self, place: str, entry: LabelledFilm | None) -> Iterator[None]:
        """An error here leaves one annotation out, unless most annotations have one."""
        try:
            yield
            self.good += 1
        except _MALFORMED as error:
            self.broken.append(_problem(place, error))
            if entry:
                entry.incomplete = True


def _problem(place: str, error: Exception) -> str:
    return f"{place}: {error} is missing" if isinstance(error, KeyError) else f"{place}: {error}"


@contextmanager
def checking(path: Path, labels: Labels) -> Iterator[Checks]:
    """At the end, raise all the problems, or tell how many annotations were left out."""
    yield (checks := Checks(path))
    if checks.fatal or len(checks.broken) > checks.good:
        problems = [f"{path}, {problem}" for problem in (*checks.fatal, *checks.broken)]
        more = [f"and {len(problems) - 20:,} more"] if len(problems) > 20 else []
        raise HilumError("\n".join(problems[:20] + more))
    labels.note_broken(checks.broken)
