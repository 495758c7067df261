"""`hilum data`: import, export and split."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from hilum.cli.audit import audit
from hilum.cli.messages import say
from hilum.cli.options import Overwrite
from hilum.cli.progress import progress_bar

if TYPE_CHECKING:
    from hilum.data.outcome import Outcome

app = typer.Typer(
    help="Bring data sets in and out, split them, and find what is wrong.", no_args_is_help=True
)

ManifestPath = Annotated[Path, Argument(help="The manifest.", metavar="FILMS.CSV")]


class Raters(StrEnum):
    apart = "apart"
    consensus = "consensus"


class Uncertain(StrEnum):
    unknown = "unknown"
    positive = "positive"
    negative = "negative"


class DrawnOn(StrEnum):
    upright = "upright"
    stored = "stored"


class Format(StrEnum):
    coco = "coco"
    via = "via"
    yolo = "yolo"


@app.command("import")
def import_(
    sources: Annotated[
        list[Path], Argument(help="Label files or folders; several are merged.", metavar="SOURCE")
    ],
    out: Annotated[Path, Option(help="The manifest to write.")],
    images: Annotated[Path | None, Option(help="The folder of the films, if not that of the labels.")] = None,
    sizes: Annotated[Path | None, Option(help="A CSV of original sizes, for resized films.")] = None,
    source: Annotated[str | None, Option(help="The name to put in the source column.")] = None,
    column: Annotated[
        list[str] | None, Option(help="Map a column: patient=MRN.", metavar="OURS=YOURS")
    ] = None,
    value: Annotated[
        list[str] | None, Option(help="Map a value: triage:PCR+=covid.", metavar="COLUMN:OLD=NEW")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(help="The types of box to keep, or all.", metavar="TYPE,...")
    ] = None,
    rename: Annotated[list[str] | None, Option(help="Rename a type of box.", metavar="OLD=NEW")] = None,
    merge_types: Annotated[
        str | None, Option(help="Merge pneumonia's lesion types into this one.", metavar="TYPE")
    ] = None,
    raters: Annotated[
        Raters | None, Option(help="Keep raters apart, or fuse them (VinDr's default).")
    ] = None,
    min_raters: Annotated[int, Option(help="The raters that a fused box needs.", min=1)] = 1,
    unmarked_negative: Annotated[
        bool, Option("--unmarked-negative", help="What is not marked or mentioned is absent.")
    ] = False,
    uncertain: Annotated[
        Uncertain, Option(help="What CheXpert's and MIMIC's uncertain labels become.")
    ] = Uncertain.unknown,
    headers: Annotated[
        bool, Option("--headers", help="Add the accession number, UIDs, date and scanner from DICOM headers.")
    ] = False,
    drawn_on: Annotated[
        DrawnOn | None, Option(help="How the labelling tool showed pictures that EXIF turns.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a manifest from a download, from annotations or from your own spreadsheet.

    Recognises NIH, CheXpert, MIMIC-CXR-JPG, PadChest, VinDr-CXR, RSNA, both SIIM sets, Cohen, COVID-QU-Ex,
    a folder for each class, COCO, VIA and YOLO. A sheet may name its films by accession number or UID.
    """
    from hilum.data.importing import ImportOptions, import_labels

    options = ImportOptions(
        images=images,
        sizes=sizes,
        source=source,
        columns=_pairs(column, "--column"),
        values=_values(value),
        keep=_words(keep),
        rename=_pairs(rename, "--rename") | ({"*": merge_types} if merge_types else {}),
        raters=raters.value if raters else None,
        min_raters=min_raters,
        unmarked_negative=unmarked_negative,
        uncertain=uncertain.value,
        headers=headers,
        drawn_on=drawn_on.value if drawn_on else None,
    )
    with progress_bar() as progress:
        outcome = import_labels(sources, out, options, progress, overwrite=overwrite)
    _tell(outcome)


@app.command()
def export(
    manifest: ManifestPath,
    out: Annotated[Path, Option(help="The folder to write into, or the name of the JSON file.")],
    format: Annotated[Format, Option(help="The format to write.", case_sensitive=False)] = Format.coco,
    split: Annotated[str | None, Option(help="Export only this split.")] = None,
    png: Annotated[bool, Option("--png", help="Copy the films too, with DICOM as PNG.")] = False,
    pseudonyms: Annotated[
        bool, Option("--pseudonyms", help="Copy the films as bare PNG, under new names.")
    ] = False,
    key: Annotated[Path | None, Option(help="A CSV in which to keep who got which pseudonym.")] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Include films whose boxes are unknown.")
    ] = False,
    findings: Annotated[
        list[str] | None, Option(help="Export only these findings' boxes.", metavar="FINDING,...")
    ] = None,
    columns: Annotated[
        list[str] | None, Option(help="Export these columns as well as the labels.", metavar="COLUMN,...")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a manifest's labels as COCO, a VIA 2 project or a YOLO data set."""
    from hilum.data.exporting import ExportOptions, export_manifest

    options = ExportOptions(
        format=format.value,
        split=split,
        png=png,
        pseudonyms=pseudonyms,
        key=key,
        unlabelled=unlabelled,
        findings=_words(findings),
        columns=_words(columns),
    )
    with progress_bar() as progress:
        outcome = export_manifest(manifest, out, options, progress, overwrite=overwrite)
    _tell(outcome)


@app.command()
def split(
    manifest: ManifestPath,
    out: Annotated[Path, Option(help="The manifest to write, or a folder; folds and sources get one each.")],
    val: Annotated[float, Option(help="The share of films for validation.")] = 0.1,
    test: Annotated[float | None, Option(help="The share of films for test.", show_default="0.2")] = None,
    folds: Annotated[int | None, Option(help="Cross-validate with this many folds.")] = None,
    leave_source_out: Annotated[
        bool, Option("--leave-source-out", help="Test on each source in turn.")
    ] = False,
    keep_test: Annotated[
        bool, Option("--keep-test", help="Keep the manifest's own test films as test.")
    ] = False,
    stratify: Annotated[
        list[str] | None, Option(help="Balance these, not source and labels.", metavar="COLUMN,...")
    ] = None,
    group: Annotated[
        list[str] | None, Option(help="Also keep equal values together.", metavar="COLUMN,...")
    ] = None,
    copies: Annotated[bool, Option(help="Look at the pixels for copies of a film.")] = True,
    seed: Annotated[int, Option(help="The same seed gives the same split.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Split into train, val and test, keeping a patient's films and copies of a film together."""
    from hilum.data.splitting import SplitOptions, split_manifest

    options = SplitOptions(
        val=val,
        test=test,
        folds=folds,
        leave_source_out=leave_source_out,
        keep_test=keep_test,
        stratify=_words(stratify),
        group=_words(group),
        copies=copies,
        seed=seed,
    )
    with progress_bar() as progress:
        outcome = split_manifest(manifest, out, options, progress, overwrite=overwrite)
    _tell(outcome)


app.command()(audit)


def _words(items: Iterable[str] | None) -> list[str]:
    return [word.strip() for item in items or () for word in item.split(",") if word.strip()]


def _pairs(items: Iterable[str] | None, option: str) -> dict[str, str]:
    pairs = {}
    for item in items or ():
        left, _, right = (part.strip() for part in item.partition("="))
        if not (left and right):
            raise typer.BadParameter(f"{item!r} needs a name on each side of =", param_hint=option)
        pairs[left] = right
    return pairs


def _values(items: Iterable[str] | None) -> dict[str, dict[str, str]]:
    values: dict[str, dict[str, str]] = {}
    for item in items or ():
        column, _, rest = item.partition(":")
        old, equals, new = rest.rpartition("=")
        if not equals:
            raise typer.BadParameter(f"{item!r} is not COLUMN:OLD=NEW", param_hint="--value")
        values.setdefault(column.strip().lower(), {})[old.strip()] = new.strip()
    return values


def _tell(outcome: "Outcome") -> None:
    for note in outcome.notes:
        say(note)
