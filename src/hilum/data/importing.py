"""From labels in any format, and the films that are at hand, to one manifest."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hilum.data.columns import COLUMNS
from hilum.data.formats.labels import FRACTIONS, Labels
from hilum.data.formats.recognise import read_labels
from hilum.data.lesions import PNEUMONIA_LIKE, consensus
from hilum.data.locate import bare_name, locate
from hilum.data.manifest import write_manifest
from hilum.data.outcome import Outcome, spare_inputs
from hilum.data.paths import footer_length
from hilum.data.patients import patients_across_splits
from hilum.data.placing import Placed, kaggle_sizes, place, read_sizes
from hilum.data.row import Row
from hilum.errors import HilumError
from hilum.parallel import Progress, silent


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The options of `hilum data import`, which docs/data.md describes."""

    images: Path | None = None
    sizes: Path | None = None
    source: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    keep: Collection[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    raters: Literal["apart", "consensus"] | None = None
    min_raters: int = 1
    unmarked_negative: bool = False

    def __post_init__(self) -> None:
        if self.raters == "apart" and self.min_raters > 1:
            raise HilumError("--min-raters does not go with --raters apart")


def import_labels(
    sources: Sequence[str | Path],
    out: str | Path,
    options: ImportOptions | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Write one manifest at `out` from these files and folders, each in any format that hilum knows."""
    out, options = Path(out), options or ImportOptions()
    if not out.name.lower().endswith((".csv", ".csv.gz")):
        raise HilumError(f"{out}: a manifest's name ends in .csv")
    sets = list(read_labels([*map(Path, sources)], options.columns, options.values))
    spare_inputs(out, [*(path for labels in sets for path in labels.inputs), *filter(None, [options.sizes])])
    _check_options(sets, options)
    rows: list[Row] = []
    for labels, source in zip(sets, _source_names(sets), strict=True):
        for entry in labels.entries:
            entry.cells["source"] = options.source or entry.cells.get("source") or source
        _choose_boxes(labels, options)
        rows += _rows(labels, out, options, progress)
    rows = list(dict.fromkeys(rows))
    if options.raters == "consensus" or options.min_raters > 1:
        rows = consensus(rows, options.min_raters)
    write_manifest(out, rows, order=COLUMNS)
    return Outcome([out], [note for labels in sets for note in labels.notes] + _summary(rows, out))


def _source_names(sets: Sequence[Labels]) -> list[str | None]:
    """A public set's own name; for merged sets, the name of the file or else of its folder."""
    if len({labels.home for labels in sets}) == 1 and all(labels.format == "COCO" for labels in sets):
        return [None] * len(sets)
    places = [labels.place for labels in sets]
    stems = Counter(place.stem for place in places)
    own = [
        place.resolve().stem if stems[place.stem] == 1 else place.resolve().parent.name for place in places
    ]
    return [
        labels.source or (name if len(sets) > 1 else None) for labels, name in zip(sets, own, strict=True)
    ]


def _check_options(sets: Sequence[Labels], options: ImportOptions) -> None:
    mapped = options.values or options.columns.keys() - {"type"}
    if mapped and not any(labels.format in ("spreadsheet", "manifest") for labels in sets):
        raise HilumError(
            f"--column and --value apply only to a spreadsheet, and {sets[0].place} is read as "
            f"{sets[0].format}. Import it without them, and then import that manifest with them"
        )
    present = {box.type.lower() for labels in sets for entry in labels.entries for box in entry.boxes or ()}
    asked = {kind.lower() for kind in (*options.keep, *options.rename)} - {"all", "*"}
    if unknown := sorted(asked - present - PNEUMONIA_LIKE):
        raise HilumError(f"no box has the type {unknown[0]!r}. The types are: {', '.join(sorted(present))}")


def _choose_boxes(labels: Labels, options: ImportOptions) -> None:
    kept = {kind.lower() for kind in options.keep}
    if not kept and labels.other_diseases:
        kept = {*PNEUMONIA_LIKE, *(kind.lower() for kind in options.rename)}
    dropped: Counter[str] = Counter()
    for entry in labels.entries:
        if entry.boxes and kept and "all" not in kept:
            dropped.update(box.type for box in entry.boxes if box.type.lower() not in kept)
            entry.boxes = [box for box in entry.boxes if box.type.lower() in kept] or (
                [] if labels.exhaustive else None
            )
        if entry.boxes is None and options.unmarked_negative and entry.pneumonia != "1":
            entry.boxes = []
    types = ", ".join(sorted(dropped))
    labels.note(
        dropped.total(), f"boxes of other types ({types}) in the labels, left out unless --keep names them"
    )


def _rows(labels: Labels, out: Path, options: ImportOptions, progress: Progress) -> list[Row]:
    names = dict.fromkeys(entry.name for entry in labels.entries)
    if not names:
        raise HilumError(f"{labels.place} labels no film")
    labels.notes.insert(0, f"{labels.place} ({labels.format}), films listed: {len(names):,}")
    films, at_hand = _find_films(labels, names, options.images)
    _set_sizes(labels, films, options)
    entries = [entry for entry in labels.entries if entry.name in films]
    boxes = [box for entry in entries if entry.size != FRACTIONS for box in entry.boxes or ()]
    if boxes and all(max(box[:4]) <= 1 for box in boxes):
        raise HilumError(f"the boxes of {labels.place} all lie within 0 to 1. Give pixels, not fractions")
    renames = {old.lower(): new for old, new in options.rename.items()}
    masks = out.with_name(out.name.split(".")[0] + ".masks")
    placed = []
    for entry in entries:
        measure = at_hand and (labels.format != "manifest" or entry.size is not None)
        placed.append(place(entry, films[entry.name], renames, masks, measure=measure))
        progress(f"Importing {labels.format}", len(placed), len(entries))
    rows = _checked(labels, placed)
    if labels.source == "vindr" and options.raters is None:
        labels.notes.append(
            "the radiologists' boxes are fused to a consensus; --raters apart keeps them apart"
        )
        return consensus(rows, options.min_raters)
    return rows


def _find_films(labels: Labels, names: Collection[str], images: Path | None) -> tuple[dict[str, Path], bool]:
    """Each name's film, and whether the films are at hand. With none at hand, where they would be."""
    if images and not images.is_dir():
        raise HilumError(f"--images {images} is not a folder")
    films = locate(names, images or labels.home)
    if images and labels.format == "manifest":
        films = locate([name for name in names if name not in films], labels.home) | films
    if films:
        missing = [name for name in names if name not in films]
        labels.note(len(missing), f"films not found, such as {next(iter(missing), '')}, left out")
        return films, True
    absent = f"none of the films, such as {next(iter(names))}, is under {images or labels.home}"
    if images or any(entry.size == FRACTIONS for entry in labels.entries):
        raise HilumError(f"{absent}. Give their folder with --images")
    labels.notes.append(f"{absent}: all are listed, but no box is scaled and no mask drawn without --images")
    listed = [*names]
    footer = footer_length(labels.home, listed)
    labels.note(footer, f"last rows that name no film, such as {listed[-1]!r}, left out")
    listed = listed[: len(listed) - footer]
    return {name: labels.home / (name.replace("\\", "/") + labels.suffix) for name in listed}, False


def _set_sizes(labels: Labels, films: Mapping[str, Path], options: ImportOptions) -> None:
    table, of_dicom = options.sizes, labels.source in ("siim", "vindr")
    if table is None and of_dicom and options.images:
        table = kaggle_sizes(options.images, options.images.parent, labels.home)
    if table is None:
        converted = sum(of_dicom and film.suffix.lower() not in (".dcm", ".dicom") for film in films.values())
        labels.note(
            converted, "films that are no longer DICOM, taken to be full size unless --sizes is given"
        )
        return
    sizes = read_sizes(table)
    labels.notes.append(f"original sizes are from {table}")
    unsized = [entry for entry in labels.entries if entry.size is None and entry.name in films]
    for entry in unsized:
        entry.size = sizes.get(bare_name(entry.name))
    if missing := [entry.name for entry in unsized if entry.boxes and entry.size is None]:
        raise HilumError(f"{table} has no size for {missing[0]} (nor for {len(missing) - 1:,} more)")


def _checked(labels: Labels, placed: Sequence[Placed]) -> list[Row]:
    if outside := [item.path for item in placed if item.outside]:
        raise HilumError(
            f"boxes lie outside {outside[0]} ({len(outside):,} such films). If they are resized copies, "
            "give their original sizes with --sizes, a CSV with the columns file, width and height"
        )
    unreadable = [f"{item.path} ({item.reason})" for item in placed if item.row is None]
    if len(unreadable) == len(placed):
        raise HilumError(f"none of the films can be opened, such as {unreadable[0]}")
    labels.note(
        len(unreadable), f"films that cannot be opened, such as {next(iter(unreadable), '')}, left out"
    )
    labels.note(len({item.path for item in placed if item.scaled}), "resized films whose boxes were scaled")
    return [item.row for item in placed if item.row]


def _summary(rows: Sequence[Row], out: Path) -> list[str]:
    types = Counter(box.type for row in rows for box in row.boxes or ())
    films = len({row.file for row in rows})
    notes = [f"wrote {out}, films: {films:,}"]
    if films < len(rows):
        notes.append(f"some films have several rows, which --raters consensus joins; rows: {len(rows):,}")
    if types:
        notes.append("boxes: " + ", ".join(f"{count:,} {kind}" for kind, count in types.most_common(20)))
    if unnamed := sum(row.patient is None for row in rows):
        notes.append(f"rows without a patient, which a split takes for different people: {unnamed:,}")
    if leaks := patients_across_splits(rows):
        notes.append(f"patients in several splits, which hilum data split mends: {len(leaks):,}")
    return notes
