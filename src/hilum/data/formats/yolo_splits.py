"""The splits that a YOLO data set gives by lists of films or by folders, in its YAML or Darknet's `.data`."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hilum.data.columns import split_named
from hilum.data.formats.labels import Labels
from hilum.data.locate import endings

_SETTING = re.compile(r"^\s*(\w+)\s*=\s*(.*?)\s*$", re.MULTILINE)


def split_places(home: Path, settings: Mapping[str, Any]) -> tuple[list[Path], list[tuple[str, str | Path]]]:
    """The list files, and each split with every film's name or folder that belongs to it."""
    given = [*settings.items()]
    for path in sorted(home.glob("*.data")):
        given += _SETTING.findall(path.read_text(encoding="utf-8-sig", errors="replace"))
    named = [
        (split, place)
        for key, value in given
        for name in (value if isinstance(value, list) else [value])
        if (split := split_named(str(key))) and isinstance(name, str) and (place := _under(home, name))
    ]
    if not named:
        texts = (path for path in sorted(home.glob("*.txt")) if _lists_films(path))
        named = [(split, path) for path in texts if (split := split_named(path.stem.rpartition("_")[2]))]
    places: list[tuple[str, str | Path]] = [
        (split, path.relative_to(home)) for split, path in named if path.is_dir()
    ]
    lists = [(split, path) for split, path in named if path.is_file()]
    places += [(split, line) for split, path in lists for line in _lines(path)]
    return [path for _, path in lists], places


def set_splits(labels: Labels, places: list[tuple[str, str | Path]]) -> None:
    """A film that is in several splits goes to train, where it cannot flatter a score."""
    films, folders = defaultdict(list), defaultdict(list)
    for index, entry in enumerate(labels.entries if places else ()):
        for ending in endings(entry.name):
            films[ending].append(index)
        for folder in Path(entry.name).parents:
            folders[folder].append(index)
    splits = defaultdict(set)
    for split, place in places:
        if isinstance(place, Path):
            members = folders[place]
        else:
            members = next((films[end] for end in endings(place) if len(films[end]) == 1), [])
        for index in members:
            splits[index].add(split)
    for index, named in splits.items():
        labels.entries[index].cells["split"] = "train" if "train" in named else max(named)
    labels.note(sum(len(named) > 1 for named in splits.values()), "films in several splits, put in the first")


def _under(home: Path, name: str) -> Path | None:
    """The longest end of a path that exists here, as the path was written for another working directory."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    return next(filter(Path.exists, (home.joinpath(*parts[start:]) for start in range(len(parts)))), None)


def _lines(path: Path) -> list[str]:
    return [
        *filter(None, map(str.strip, path.read_text(encoding="utf-8-sig", errors="replace").splitlines()))
    ]


def _lists_films(path: Path) -> bool:
    return any(re.search(r"\.[a-z]\w+$", line, re.IGNORECASE) for line in _lines(path)[:1])
