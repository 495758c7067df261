"""An audit in a line for each check. The page and the terminal both open with these."""

from typing import Literal, NamedTuple

from hilum.evaluation.audit import Audit
from hilum.evaluation.audit.shortcuts import Shortcut
from hilum.reading.wording import plural

Tone = Literal["bad", "warn", "good", "muted"]


class Verdict(NamedTuple):
    check: str
    tone: Tone
    text: str


def verdicts(audit: Audit) -> list[Verdict]:
    checks = {"Leaks": _leaks, "Copies": _copies, "Shortcuts": _shortcuts, "Files": _files, "Boxes": _boxes}
    return [Verdict(name, *check(audit)) for name, check in checks.items()]


def extent(audit: Audit) -> str:
    """What was audited, such as `120 films of 80 patients: 100 train, 20 test`."""
    splits = ", ".join(f"{count:,} {split}" for split, count in audit.splits.items())
    whole = f"{plural(audit.counts['films'], 'film')} of {plural(audit.counts['patients'], 'patient')}"
    return f"{whole}: {splits}" if splits else whole


def score(shortcut: Shortcut) -> str:
    """The AUC of the class that is most surely predicted, with its interval."""
    figure = shortcut.aucs[shortcut.worst]
    return f"{figure.value:.2f}" + ("" if figure.low is None else f" ({figure.low:.2f} to {figure.high:.2f})")


def _leaks(audit: Audit) -> tuple[Tone, str]:
    kinds = [leak.kind for leak in audit.leaks]
    if kinds:
        found = " and ".join(plural(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
        return "bad", f"The split leaks: {found} in more than one split."
    if len(audit.splits) < 2:
        return "muted", "Not checked: the manifest has no splits to compare. hilum data split makes them."
    return "good", "No patient and no copy of a film was found in two splits."


def _copies(audit: Audit) -> tuple[Tone, str]:
    if not audit.copies:
        return (
            ("good", "None found.") if audit.counts["opened"] else ("muted", "Not checked: no film opened.")
        )
    files = sum(len({member.file for member in group.members}) for group in audit.copies)
    disputed = sum(bool(group.disputed) for group in audit.copies)
    labels = f" The copies of {disputed:,} have different labels." if disputed else ""
    return "warn", f"{files:,} files show only {plural(len(audit.copies), 'distinct film')}.{labels}"


def _shortcuts(audit: Audit) -> tuple[Tone, str]:
    if audit.confounded:
        each = (f"{label} (by {', '.join(clues)})" for label, clues in audit.confounded.items())
        return "warn", f"These labels are confounded: {'; '.join(each)}."
    tried = [
        name for name, label in audit.labels.items() if any(each.aucs for each in label.shortcuts.values())
    ]
    if tried:
        return "good", f"None found for {', '.join(tried)}."
    return "muted", "Not checked: no label has enough patients and a clue that varies."


def _files(audit: Audit) -> tuple[Tone, str]:
    found = [f"{plural(len(audit.unreadable), 'file')} cannot be read."] if audit.unreadable else []
    found += [f"Mostly blank: {plural(len(audit.blank), 'film')}."] if audit.blank else []
    return ("warn", " ".join(found)) if found else ("good", "Every film and mask opens.")


def _boxes(audit: Audit) -> tuple[Tone, str]:
    boxed, with_lungs = audit.counts["with_boxes"], audit.counts["with_boxes_and_lungs"]
    if not boxed:
        return "muted", "None to check."
    places = [box.outside for box in audit.stray_boxes]
    return "warn" if places else "good", (
        f"{places.count('film'):,} outside the film, on {plural(boxed, 'film')} with boxes; "
        f"{places.count('lungs'):,} outside the lungs, on the {with_lungs:,} whose lungs are known."
    )
