"""Labels that are the names of folders: a folder for each class, and COVID-QU-Ex's tree."""

import filecmp
import re
from collections.abc import Sequence
from pathlib import Path

from hilum.data.columns import split_named
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.locate import is_mask_folder
from hilum.data.table import is_table
from hilum.errors import HilumError
from hilum.film import find_films

_MASKS = {"lung masks": "lung_mask", "infection masks": "opacity_mask"}
_OTHER_PNEUMONIA = {"triage": "other", "pneumonia": 1}
_CLASSES: dict[str, dict] = {
    r"normal|healthy|no finding": {"triage": "normal", "pneumonia": 0},
    r"covid( ?19)?": {"triage": "covid"},
    r"(viral|virus|bacterial?)( pneumonia)?": _OTHER_PNEUMONIA,
    r"pneumonia|(lung )?opacity": {"pneumonia": 1},
    r"(no|non|not) ?pneumonia": {"pneumonia": 0},
    r"typical( appearance)?": {"grade": "typical", "pneumonia": 1},
    r"indeterminate( appearance)?": {"grade": "indeterminate", "pneumonia": 1},
    r"atypical( appearance)?": {"grade": "atypical", "pneumonia": 1},
    r"negative for pneumonia": {"grade": "negative", "pneumonia": 0},
    r"non ?covid( ?19)?|negative|positive": {},
}
# How Kermany's children and BIMCV's patients (inside COVID-QU-Ex) are numbered in file names.
_PATIENT = re.compile(r"(person\d+_[a-z]+|(NORMAL2-)?IM-\d+|(BACTERIA|VIRUS|NORMAL)-\d+(?=-\d)|sub-S\d+)")


def read(folder: Path) -> Labels:
    found, strays = find_films(folder)
    present = set(found)
    films = [film for film in found if not any(map(is_mask_folder, film.relative_to(folder).parts[:-1]))]
    if not films:
        raise HilumError(f"{folder} holds no films, and no labels in a format that hilum knows")
    places = _without_wrappers([film.relative_to(folder).parts[:-1] for film in films])
    entries = [_entry(folder, film, place, present) for film, place in zip(films, places, strict=True)]
    masks = sum(column in entry.cells for entry in entries for column in _MASKS.values())
    labels = Labels("a folder for each class", folder, [], entries)
    if any("lung_mask" in entry.cells for entry in entries):
        labels.format, labels.source, labels.entries = (
            "COVID-QU-Ex",
            "quex",
            _without_repeats(folder, entries),
        )
        labels.note(len(entries) - len(labels.entries), "films in both halves of the set, listed once")
    elif not any(entry.cells["finding"] for entry in entries):
        labels.format = "films without labels"
    _complete_classes(labels.entries)
    labels.note(len(found) - len(films) - masks, "pictures in folders of masks, left out")
    labels.note(len(strays), "files that are not films, left out")
    if table := next(filter(is_table, strays), None):
        labels.notes.append(f"{table} is not read; to take labels from it, import it by its name")
    return labels


def _meaning(name: str) -> dict | None:
    words = re.sub(r"[\W_]+", " ", name.lower()).strip()
    return next((cells for pattern, cells in _CLASSES.items() if re.fullmatch(pattern, words)), None)


def _without_wrappers(places: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Drop the folders that only wrap a data set: those above a split's, and those that all films share."""
    meanings = {}
    for place in set(places):
        start = next(
            (i for i, name in enumerate(place) if split_named(name) or _meaning(name) is not None), 0
        )
        meanings[place] = tuple(name for name in place[start:] if name.lower() != "images")
    while len({place[:1] for place in meanings.values()}) == 1 and all(
        len(place) > 1 for place in meanings.values()
    ):
        top = next(iter(meanings.values()))[0]
        if split_named(top) or _meaning(top) is not None:
            break
        meanings = {place: rest[1:] for place, rest in meanings.items()}
    return [meanings[place] for place in places]


def _entry(folder: Path, film: Path, place: Sequence[str], present: set[Path]) -> LabelledFilm:
    names = [name for name in place if not split_named(name)]
    classes = names[:1] + [name for name in names[1:] if _meaning(name) is not None]
    below = [name for name in names[1:] if name not in classes]
    cells: dict[str, object] = {
        "split": next(filter(None, map(split_named, place)), None),
        "finding": "/".join(classes).lower(),
    }
    for name in classes:
        cells |= _meaning(name) or {}
    if numbered := _PATIENT.match(film.name):
        cells["patient"] = numbered[0]
    if film.parent.name.lower() == "images":
        masks = {column: film.parent.with_name(name) / film.name for name, column in _MASKS.items()}
        cells |= {column: mask for column, mask in masks.items() if mask in present}
    return LabelledFilm(film.relative_to(folder).as_posix(), cells, study=below[0] if below else None)


def _complete_classes(entries: list[LabelledFilm]) -> None:
    """Give a meaning to the names that have one only beside the other classes."""
    triages = {entry.cells.get("triage") for entry in entries}
    graded = any("grade" in entry.cells for entry in entries)
    for entry in entries:
        finding = str(entry.cells["finding"])
        if "covid" in triages and "triage" not in entry.cells:
            non_covid = re.match(r"non.?covid", finding) and "normal" in triages
            if non_covid or entry.cells.get("pneumonia") == 1:
                entry.cells["triage"] = "other"
        if graded and finding == "negative":
            entry.cells |= {"grade": "negative", "pneumonia": 0}


def _without_repeats(folder: Path, entries: list[LabelledFilm]) -> list[LabelledFilm]:
    """COVID-QU-Ex's infection films are among its lung films too; keep the copy with more masks."""
    kept: dict[tuple[object, str], list[LabelledFilm]] = {}
    for entry in sorted(entries, key=lambda entry: "opacity_mask" not in entry.cells):
        namesakes = kept.setdefault((entry.cells["finding"], Path(entry.name).name), [])
        if not any(filecmp.cmp(folder / entry.name, folder / other.name, False) for other in namesakes):
            namesakes.append(entry)
    return [entry for namesakes in kept.values() for entry in namesakes]
