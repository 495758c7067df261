"""Writing an audit's JSON and its page."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from hilum.data import write_manifest
from hilum.evaluation.audit import Audit, boxes, rare_classes, shortcuts
from hilum.evaluation.audit.labels import class_of
from hilum.evaluation.audit.leaks import CopyGroup, without_leaks
from hilum.outputs import Outputs, output_folder
from hilum.report.audit import pictures
from hilum.report.audit.verdicts import evidence, extent, verdicts
from hilum.report.page import write_page

FILES = ("audit.html", "audit.json")
MENDED = "without-leaks.csv"
MAX_PICTURED = 12
MAX_LISTED = 200

_PER_CLASS = 6

Item = TypeVar("Item")


@contextmanager
def audit_outputs(folder: str | Path, manifest: Path, overwrite: bool) -> Iterator[Outputs]:
    """Claim an audit's files. Enter it before a long audit, so that a file in the way stops it early."""
    with output_folder(folder, "audit", FILES, inputs=[manifest], overwrite=overwrite) as outputs:
        mended = outputs.folder / MENDED
        if mended.exists() and manifest.exists() and mended.samefile(manifest):
            outputs.keep([MENDED])
        else:
            outputs.claim([MENDED])
        yield outputs


def write_audit(audit: Audit, folder: str | Path, *, overwrite: bool = False) -> list[Path]:
    """Write `FILES`, and `MENDED` if there are leaks, and return the paths. The page shows films."""
    with audit_outputs(folder, audit.manifest, overwrite) as outputs:
        return write_files(audit, outputs)


def write_files(audit: Audit, outputs: Outputs) -> list[Path]:
    with outputs.writing(FILES[0]) as page, outputs.writing(FILES[1]) as record:
        record.write_text(json.dumps(audit.to_dict(), indent=1, allow_nan=False) + "\n")
        write_page(
            page,
            "audit.html",
            audit=audit,
            extent=extent(audit),
            verdicts={verdict.check: verdict for verdict in verdicts(audit)},
            copies=_copies_to_show(audit),
            blanked={label: _blanked_examples(audit, label) for label in audit.labels},
            pictured_boxes=_spread(audit.stray_boxes, MAX_PICTURED),
            pictures=pictures,
            evidence=evidence,
            rules={"shortcuts": shortcuts, "rare": rare_classes, "boxes": boxes},
            most={"pictured": MAX_PICTURED, "listed": MAX_LISTED},
        )
    if not audit.leaks:
        return [outputs.folder / name for name in FILES]
    with outputs.writing(MENDED) as mended:
        write_manifest(mended, without_leaks(audit.rows, audit.leaks))
    return [outputs.folder / name for name in (*FILES, MENDED)]


def _copies_to_show(audit: Audit) -> list[CopyGroup]:
    """Some whose labels differ, then the least alike: those that a person should look at."""
    groups = sorted(audit.copies, key=lambda group: group.likeness)
    disputed = [group for group in groups if group.disputed][: MAX_PICTURED // 2]
    return list(dict.fromkeys(disputed + groups))[:MAX_PICTURED]


def _blanked_examples(audit: Audit, label: str) -> dict[str, list[str | None]]:
    """A few films of each class without their lungs, where that is enough to tell the class."""
    shortcut = audit.labels[label].shortcuts[shortcuts.BLANKED]
    sample = [film for film in audit.films.values() if film.surroundings is not None]
    worst_first = sorted(shortcut.aucs, key=lambda name: -shortcut.aucs[name].value)
    examples = {}
    for name in worst_first[:4] if shortcut.confounded else ():
        films = [film for film in sample if class_of(film.row, label) == name]
        examples[name] = [pictures.blanked_picture(film) for film in _spread(films, _PER_CLASS)]
    return examples


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    return list(items[:: max(len(items) // most, 1)][:most])
