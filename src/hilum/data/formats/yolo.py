"""YOLO's text files, with boxes or polygons as fractions of the film, and its list of classes."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from hilum.data.box import Box
from hilum.data.columns import split_named
from hilum.data.formats.labels import FRACTIONS, Entry, Labels, checking, type_named
from hilum.data.formats.outline import polygons
from hilum.data.formats.picture import Picture
from hilum.errors import HilumError
from hilum.film import find_films

_CLASS_LISTS = ("*.yaml", "*.yml", "classes.txt", "labels/classes.txt", "*.names")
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
    """Read a data set's folder, its `labels` folder, or the file that names its classes."""
    home = path if path.is_dir() else path.parent
    home = home.parent if home.name == "labels" else home
    classes = class_list(home) if path.is_dir() else path
    types = _types(classes) if classes else None
    files = _label_files(home)
    labels = Labels("YOLO", home, [*files, *filter(None, [classes])], [])
    with checking(home) as at:
        for file in files:
            relative = file.relative_to(home)
            entry = _entry(relative.with_suffix(""))
            entry.boxes = []
            for number, line in enumerate(
                file.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1
            ):
                with at(f"{relative}, line {number}"):
                    _mark(entry, line.split(), types)
            entry.boxes = None if entry.lung_outlines and not entry.boxes else entry.boxes
            labels.entries.append(entry)
    named = {entry.name for entry in labels.entries}
    films = [film.relative_to(home) for film in find_films(home)[0]]
    bare = [film for film in films if "images" in film.parts and film.with_suffix("").as_posix() not in named]
    labels.entries += map(_entry, bare)
    labels.note(len(bare), "films without a label file, whose boxes are unknown unless --unmarked-negative")
    return labels


def _label_files(home: Path) -> list[Path]:
    """The text files in `labels` folders or, if there are none, those that lie beside the films."""
    texts = [file for file in _glob(home, "**/[!.]*.txt") if file.stem != "classes"]
    filed = [file for file in texts if "labels" in file.relative_to(home).parts]
    return filed or [file for file in texts if file.name.split(".")[0].lower() not in _OTHER_TEXT]


def _entry(relative: Path) -> Entry:
    name = "/".join("images" if part == "labels" else part for part in relative.parts)
    return Entry(
        name, {"split": next(filter(None, map(split_named, relative.parts[:-1])), None)}, size=FRACTIONS
    )


def _types(path: Path) -> dict[int, str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        names = yaml.safe_load(text)["names"] if _is_yaml(path) else text.strip().splitlines()
        named = names if isinstance(names, dict) else dict(enumerate(names))
        return {int(key): type_named(name) for key, name in named.items()}
    except (yaml.YAMLError, KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise HilumError(f"{path} does not list YOLO's classes under 'names': {error}") from error


def _mark(entry: Entry, words: Sequence[str], types: dict[int, str] | None) -> None:
    if not words:
        return
    index, *numbers = map(float, words)
    if types is not None and index not in types:
        raise ValueError(f"class {words[0]} is not among the {len(types)} that are named")
    kind = f"class {index:g}" if types is None else types[int(index)]
    if len(numbers) < 4 or not all(-0.01 <= number <= 1.01 for number in numbers):
        raise ValueError("a line is a class and then x, y, width and height, or a polygon, from 0 to 1")
    if len(numbers) > 5 and (outline := polygons([numbers])):
        marked = entry.mark(Box(*outline.bounds(), kind), None if outline.is_rectangle() else outline)
    else:
        x, y, width, height, *score = numbers
        box = Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2, kind)
        marked = entry.mark(box._replace(origin="model", score=score[0]) if score else box)
    if not marked:
        raise ValueError("the box has no area")


def write(folder: Path, pictures: Sequence[Picture]) -> None:
    """Write `data.yaml` and `labels/` for films that lie in `images/SPLIT/`."""
    types = sorted({box.type for picture in pictures for box in picture.boxes or ()}) or ["opacity"]
    for picture in pictures:
        if picture.boxes is not None:
            path = folder / "labels" / Path(picture.name).relative_to("images").with_suffix(".txt")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(_line(box, types.index(box.type), picture.size) for box in picture.boxes))
    present = {Path(picture.name).parent.name for picture in pictures}
    splits = {split: f"images/{split}" for split in ("train", "val", "test") if split in present}
    settings = yaml.safe_dump(splits | {"names": dict(enumerate(types))}, sort_keys=False, allow_unicode=True)
    (folder / "data.yaml").write_text(settings, encoding="utf-8")


def _line(box: Box, index: int, size: tuple[int, int]) -> str:
    """A box cut to the film, because YOLO's trainers drop a film that has a fraction beyond 0 to 1."""
    x0, y0, x1, y1 = (min(max(side / length, 0), 1) for side, length in zip(box[:4], size * 2, strict=True))
    return (
        f"{index} {(x0 + x1) / 2:.8f} {(y0 + y1) / 2:.8f} {x1 - x0:.8f} {y1 - y0:.8f}\n"
        if x1 > x0 and y1 > y0
        else ""
    )
