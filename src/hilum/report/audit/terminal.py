"""An audit in the terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from hilum.evaluation.audit import Audit
from hilum.report.audit.verdicts import evidence, extent, verdicts
from hilum.report.terminal_table import inert

MAX_LEAKS = 25
MAX_MEMBERS = 8
MAX_SHORTCUTS = 15
MAX_OTHERS = 5

_STYLES = {"bad": "bold red", "warn": "yellow", "good": "green", "muted": "dim"}


def print_audit(audit: Audit, files: Sequence[Path] = ()) -> None:
    """A verdict on each check, with the first files that it names."""
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(inert(f"{audit.manifest}: {extent(audit)}"), style="bold")
    details = _details(audit)
    for verdict in verdicts(audit):
        console.print(Text(f"{verdict.check:10}", _STYLES[verdict.tone]), inert(verdict.text))
        for line in details.get(verdict.check, ()):
            console.print(" " * 12, inert(line))
    for note in audit.notes:
        console.print(inert(note), style="yellow")
    if files:
        console.print(inert(f"Wrote {', '.join(map(str, files))}"))


def _details(audit: Audit) -> dict[str, list[str]]:
    leaks = [
        f"one {leak.kind}: "
        + ", ".join(_first([f"{file} ({split or 'no split'})" for file, split in leak.members], MAX_MEMBERS))
        for leak in audit.leaks
    ]
    files = [f"{each.file}: {each.reason}" for each in audit.unreadable]
    boxes = [f"{each.file}: {list(each.box)} is outside the {each.outside}" for each in audit.stray_boxes]
    boxes += [f"{each.file}: has a box of {each.finding}, yet is labelled 0" for each in audit.contradictions]
    return {
        "Leaks": _first(leaks, MAX_LEAKS),
        "Shortcuts": _first(list(_shortcuts(audit)), MAX_SHORTCUTS),
        "Files": _first(files + [f"{file}: mostly blank" for file in audit.blank], MAX_OTHERS),
        "Boxes": _first(boxes, MAX_OTHERS),
    }


def _shortcuts(audit: Audit) -> Iterator[str]:
    for label, clues in audit.confounded.items():
        for clue in clues:
            shortcut = audit.labels[label].shortcuts[clue]
            for name, words in evidence(shortcut).items():
                if name in shortcut.confounded_classes:
                    which = (
                        f" {name}" if len(audit.labels[label].classes) > 2 or name in shortcut.exact else ""
                    )
                    yield f"{label}{which} from {clue}: {words}"


def _first(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most:,} more"]
