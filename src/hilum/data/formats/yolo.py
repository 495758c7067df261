"""YOLO's text files, with boxes or polygons as fractions of the film, and its list of classes."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from hilum.data.box import Box, parse_box
from hilum.data.columns import split_named
from hilum.data.formats.labels import FRACTIONS, LabelledFilm, Labels, checking, type_named
from hilum.data.formats.outline import polygons
from hilum.data.formats.picture import Picture, classes_of, declare_type
from hilum.data.formats.yolo_splits import set_splits, split_places
from hilum.data.locate import original_name
from hilum.errors import HilumError
from hilum.film import find_films

_CLASS_LISTS = ("*.yaml", "*.yml", "classes.txt", "labels/classes.txt", "*.names")
_FINDINGS = "hilum_findings"
"""The classes of an export that are not types of pneumonia's lesions."""
_OTHER_TEXT = ("readme", "license", "train", "val", "valid", "test")


def class_list(folder: Path) -> Path | None:
    """The file in a folder that names YOLO's classes."""
    files = (path for pattern in _CLASS_LISTS for path in _glob(folder, pattern))
    return next((path for path in files if not _is_yaml(path) or b"names" in path.read_bytes()), None)


def _glob(folder: Path, pattern: str) -> list[Path]:
    """The matches of a pattern, whose suffix may be in any letter case."""
    stem, _, suffix = pattern.rpartition(".")
    return sorted(folder.glob(f"{stem}." + "".join(f"[{letter}{letter.upper()}]" for letter in suffix)))


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def fits(folder: Path) -> bool:
    places = ("labels", "labels/*", "*/labels")
    return bool(class_list(folder)) or any(_glob(folder, f"{place}/*.txt") for place in places)


def read(path: Path) -> Labels:
    """Read a data set's folder, its `labels` folder, or the file that names its classes or its splits."""
    home = path if path.is_dir() else path.parent
    home = home.parent if home.name == "labels" else home
    classes = class_list(home) if path.is_dir() or path.suffix.lower() == ".data" else path
    settings = _settings(classes) if classes else {}
    types = settings.get("names")
    lists, places = split_places(home, settings)
    files = [file for file in _label_files(home) if file not in lists]
    labels = Labels(
        "YOLO", home, [*files, *lists, *filter(None, [classes])], [], types=[*(types or {}).values()]
    )
    if isinstance(findings := settings.get(_FINDINGS), list):
        for kind in labels.types:
            declare_type(labels, kind, is_finding=kind in findings)
    with checking(home, labels) as checks:
        for file in files:
            relative = file.relative_to(home)
            entry = _entry(relative.with_suffix(""))
            entry.boxes = []
            for number, line in enumerate(
                file.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1
            ):
                if words := line.split():
                    with checks.annotation(f"{relative}, line {number}", entry):
                        _mark(entry, words, settings)
                    if _in_pixels(words):
                        checks.fatal.append(
                            f"{relative}, line {number}: it is in pixels, and not from 0 to 1"
                        )
            labels.entries.append(entry)
    named = {name for entry in labels.entries for name in (entry.name, original_name(entry.name))}
    folders = {Path(name).parent for name in named}
    films = [film.relative_to(home) for film in find_films(home)[0]]
    bare = [
        film
        for film in films
        if ("images" in film.parts or film.parent in folders)
        and named.isdisjoint([film.with_suffix("").as_posix(), film.stem])
    ]
    labels.entries += map(_entry, bare)
    labels.note(len(bare), "films without a label file, whose boxes are unknown unless `unmarked_negative`")
    set_splits(labels, places)
    return labels


def _label_files(home: Path) -> list[Path]:
    """The text files in `labels` folders or, if there are none, those that lie beside the films."""
    texts = [file for file in _glob(home, "**/[!.]*.txt") if file.stem != "classes"]
    filed = [file for file in texts if "labels" in file.relative_to(home).parts]
    return filed or [file for file in texts if file.name.split(".")[0].lower() not in _OTHER_TEXT]


def _entry(relative: Path) -> LabelledFilm:
    name = "/".join("images" if part == "labels" else part for part in relative.parts)
    return LabelledFilm(
        name, {"split": next(filter(None, map(split_named, relative.parts[:-1])), None)}, size=FRACTIONS
    )


def _settings(path: Path) -> dict[str, Any]:
    """A YAML file's settings, with its `names` by number. A plain list of names has no others."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        settings = yaml.safe_load(text) if _is_yaml(path) else {"names": text.strip().splitlines()}
        names = settings["names"]
        named = names if isinstance(names, dict) else dict(enumerate(names))
        return settings | {"names": {int(key): type_named(name) for key, name in named.items()}}
    except (yaml.YAMLError, KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise HilumError(f"{path} does not list YOLO's classes under 'names': {error}") from error


def _in_pixels(words: Sequence[str]) -> bool:
    """Such a line is no slip, so the other lines cannot be trusted either."""
    with suppress(ValueError):
        return len(words) > 4 and min(map(float, words[3:5])) > 2
    return False


def _mark(entry: LabelledFilm, words: Sequence[str], settings: Mapping[str, Any]) -> None:
    types = settings.get("names")
    index, *numbers = map(float, words)
    if types is not None and index not in types:
        raise ValueError(f"class {words[0]} is not among the {len(types)} that are named")
    kind = f"class {index:g}" if types is None else types[int(index)]
    if shape := settings.get("kpt_shape"):  # key points follow the box
        del numbers[4 : 4 + math.prod(map(int, shape))]
    if len(numbers) < 4 or not all(-0.01 <= number <= 1.01 for number in numbers):
        raise ValueError("a line is a class and then x, y, width and height, or a polygon, from 0 to 1")
    notes = {"origin": "model", "score": numbers.pop()} if len(numbers) % 2 else {}
    if outline := polygons([numbers]):
        is_box = outline.is_rectangle() or settings.get("task") == "obb"
        entry.mark(parse_box([*outline.bounds(), kind, notes]), None if is_box else outline)
    else:
        x, y, width, height = numbers
        if min(width, height) <= 0:
            raise ValueError("the box has no area")
        entry.mark(parse_box([x - width / 2, y - height / 2, x + width / 2, y + height / 2, kind, notes]))


def write(folder: Path, pictures: Sequence[Picture]) -> None:
    """Write `data.yaml` and `labels/` for films that lie in `images/SPLIT/`."""
    classes = classes_of(pictures)
    names = [*classes]
    for picture in pictures:
        if (boxes := picture.drawn(classes)) or not picture.unknown(classes):
            path = folder / "labels" / Path(picture.name).relative_to("images").with_suffix(".txt")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(_line(box, names.index(box.type), picture.size) for box in boxes))
    present = {Path(picture.name).parent.name for picture in pictures}
    splits: dict[str, str] = {
        split: f"images/{split}" for split in ("train", "val", "test") if split in present
    }
    settings: dict[str, object] = {
        **splits,
        "names": dict(enumerate(names)),
        _FINDINGS: [name for name in names if classes[name]],
    }
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    (folder / "data.yaml").write_text(text, encoding="utf-8")


def _line(box: Box, index: int, size: tuple[int, int]) -> str:
    """A box cut to the film, because YOLO's trainers drop a film that has a fraction beyond 0 to 1."""
    x0, y0, x1, y1 = (min(max(side / length, 0), 1) for side, length in zip(box[:4], size * 2, strict=True))
    return (
        f"{index} {(x0 + x1) / 2:.8f} {(y0 + y1) / 2:.8f} {x1 - x0:.8f} {y1 - y0:.8f}\n"
        if x1 > x0 and y1 > y0
        else ""
    )
