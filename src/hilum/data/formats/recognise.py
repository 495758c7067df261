"""Telling a source's format from its contents."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

from hilum.data.columns import split_of
from hilum.data.formats import (
    chexpert,
    coco,
    cohen,
    folders,
    keyed,
    mimic,
    nih,
    padchest,
    rsna,
    siim,
    siim_acr,
    spreadsheet,
    via,
    vindr,
    yolo,
)
from hilum.data.formats.labels import Labels, read_json
from hilum.data.formats.spreadsheet import Mapped
from hilum.data.table import Table, has_columns, is_table
from hilum.errors import HilumError
from hilum.parallel import Progress

_PUBLIC = (siim, rsna, nih, vindr, cohen, chexpert, mimic, padchest, siim_acr)


def read_labels(
    sources: Sequence[Path | Table], mapping: Mapped, images: Path | None, progress: Progress
) -> Iterator[Labels]:
    """The labels in these files and folders. A public set is read once, even if both its tables are named.

    A sheet that names no files finds its films in `images`, or in the one other source, or beside itself.
    """
    if absent := [source for source in sources if isinstance(source, Path) and not source.exists()]:
        raise HilumError(f"{absent[0]} does not exist")
    sheets = [source for source in sources if _is_keyed(source, mapping)]
    others = [source for source in sources if source not in sheets]
    if (
        sheets
        and images is None
        and len(others) == 1
        and isinstance(others[0], Path)
        and _holds_films(others[0])
    ):
        images, others = others[0], []
    for sheet in sheets:
        yield keyed.read(sheet, mapping, images, progress)
    done: set[Path] = set()
    for source in others:
        if isinstance(source, Table):
            yield spreadsheet.read(source, mapping)
            continue
        for path in _label_files(source, mapping.columns) if source.is_dir() else [source]:
            if path.resolve() not in done:
                labels = _read(path, mapping)
                done |= {path.resolve(), *(file.resolve() for file in labels.inputs if is_table(file))}
                yield labels


def _is_keyed(source: Path | Table, mapping: Mapped) -> bool:
    if isinstance(source, Path) and not (is_table(source) and keyed.fits(source, mapping)):
        return False
    return (
        keyed.fits(source, mapping)
        if isinstance(source, Table)
        else not (_public_set(source) or has_columns(source, via.COLUMNS))
    )


def _holds_films(path: Path) -> bool:
    return path.is_dir() or (is_table(path) and has_columns(path, ["file"]))


def _read(path: Path, mapping: Mapped) -> Labels:
    columns = mapping.columns
    if path.is_dir():
        is_yolo = yolo.fits(path) or (path.name == "labels" and yolo.fits(path.parent))
        return yolo.read(path) if is_yolo else folders.read(path)
    if path.suffix.lower() in (".yaml", ".yml", ".names", ".data") or path.name.lower() == "classes.txt":
        return yolo.read(path)
    if path.suffix.lower() == ".json":
        document = read_json(path)
        if coco.fits(document):
            return coco.read(path, document)
        if via.fits(document):
            return via.read_json(path, document, columns.get("type"))
        raise HilumError(f"{path} is JSON, but neither COCO annotations nor those of VIA 1 or 2")
    if not is_table(path) and path.suffix.lower() != ".txt":
        raise HilumError(
            f"{path} is not a folder, nor a CSV, XLSX, JSON or YAML file. Unpack an archive first"
        )
    if has_columns(path, via.COLUMNS):
        return via.read_csv(path, columns.get("type"))
    if "file" not in columns and (public := _public_set(path)):
        return public[0].read(public[1])
    return spreadsheet.read(path, mapping)


def _public_set(path: Path) -> tuple[ModuleType, dict[str, Path]] | None:
    """The public set that a table belongs to, and its tables by role: this one, and the others beside it."""
    if has_columns(path, ["file"]):
        return None
    for module in _PUBLIC:
        role = next((role for role, header in module.TABLES.items() if has_columns(path, header)), None)
        if role:
            beside = sorted(filter(is_table, path.parent.iterdir()), reverse=True)
            beside.sort(key=lambda table: "negbio" in table.name)  # MIMIC's labels come in two versions
            others = {
                other: next(filter(partial(has_columns, columns=header), beside), None)
                for other, header in module.TABLES.items()
                if other != role
            }
            return module, {role: path} | {other: file for other, file in others.items() if file}
    return None


def _label_files(folder: Path, columns: Mapping[str, str]) -> list[Path]:
    """The label files at the top of a folder or one level down; else the folder itself."""
    if yolo.fits(folder):
        return [folder]
    for pattern in ("*", "*/*"):
        kinds = {path: _kind(path, columns) for path in sorted(folder.glob(pattern))}
        if public := [path for path, kind in kinds.items() if kind == "public"]:
            return _one_of_each(public)
        for wanted in (["manifest"], ["COCO", "VIA"]):
            found = [path for path, kind in kinds.items() if kind in wanted]
            if len(found) > 1 and not _are_splits(found, kinds):
                names = ", ".join(map(str, found))
                raise HilumError(f"{folder} has several label files; name those to import: {names}")
            if found:
                return found
        sheets = [path for path, kind in kinds.items() if kind == "spreadsheet"]
        if len(sheets) == 1 and pattern == "*":
            return sheets
    return [folder]


def _one_of_each(tables: list[Path]) -> list[Path]:
    """A set of several tables is read once, from its first. One table for each split is read for each."""
    firsts: dict[object, Path] = {}
    for path in tables:
        if public := _public_set(path):
            variant = re.sub(r"(?i)_(visual)?chexbert", "", path.name)  # CheXpert's labels by other labellers
            firsts.setdefault((public[0], path.parent, len(public[0].TABLES) == 1 and variant), path)
    return list(firsts.values())


def _are_splits(files: list[Path], kinds: Mapping[Path, str | None]) -> bool:
    splits = {split_of(path) for path in files}
    return all(kinds[path] == "COCO" for path in files) and len(splits - {None}) == len(files)


def _kind(path: Path, columns: Mapping[str, str]) -> str | None:
    if path.name.startswith((".", "~$")):
        return None
    if path.suffix.lower() == ".json":
        document = read_json(path)
        return "COCO" if coco.fits(document) else "VIA" if via.fits(document) else None
    if not is_table(path):
        return None
    if "file" in columns:
        return "manifest" if has_columns(path, [columns["file"]]) else None
    if _public_set(path):
        return "public"
    if has_columns(path, via.COLUMNS):
        return "VIA"
    column = spreadsheet.file_column(path)
    return column and ("manifest" if column == "file" else "spreadsheet")
