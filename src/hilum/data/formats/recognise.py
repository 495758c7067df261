"""Telling a source's format from its contents."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

from hilum.data.columns import split_of
from hilum.data.formats import coco, cohen, folders, nih, rsna, siim, spreadsheet, via, vindr, yolo
from hilum.data.formats.labels import Labels, read_json
from hilum.data.table import has_columns, is_table
from hilum.errors import HilumError

_PUBLIC = (siim, rsna, nih, vindr, cohen)


def read_labels(
    sources: Sequence[Path], columns: Mapping[str, str], values: Mapping[str, Mapping[str, str]]
) -> Iterator[Labels]:
    """The labels in these files and folders. A public set is read once, even if both its tables are named."""
    done: set[Path] = set()
    for source in sources:
        if not source.exists():
            raise HilumError(f"{source} does not exist")
        for path in _label_files(source, columns) if source.is_dir() else [source]:
            if path.resolve() not in done:
                labels = _read(path, columns, values)
                done |= {path.resolve(), *(file.resolve() for file in labels.inputs if is_table(file))}
                yield labels


def _read(path: Path, columns: Mapping[str, str], values: Mapping[str, Mapping[str, str]]) -> Labels:
    if path.is_dir():
        is_yolo = yolo.fits(path) or (path.name == "labels" and yolo.fits(path.parent))
        return yolo.read(path) if is_yolo else folders.read(path)
    if path.suffix.lower() in (".yaml", ".yml", ".names") or path.name.lower() == "classes.txt":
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
    return spreadsheet.read(path, columns, values)


def _public_set(path: Path) -> tuple[ModuleType, dict[str, Path]] | None:
    """The public set that a table belongs to, and its tables by role: this one, and the others beside it."""
    if has_columns(path, ["file"]):
        return None
    for module in _PUBLIC:
        role = next((role for role, header in module.TABLES.items() if has_columns(path, header)), None)
        if role:
            beside = sorted(filter(is_table, path.parent.iterdir()), reverse=True)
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
            return public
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
