"""An audit in a line for each check. The page and the terminal both open with these."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from hilum.evaluation.audit import Audit
from hilum.evaluation.audit.shortcuts import Shortcut
from hilum.reading.wording import plural

Tone = Literal["bad", "warn", "good", "muted"]

_MOST_NAMED = 6


class Verdict(NamedTuple):
    check: str
    tone: Tone
    text: str


def verdicts(audit: Audit) -> list[Verdict]:
    """`good` is kept for a check that could be made in full."""
    checks = {"Leaks": _leaks, "Copies": _copies, "Training": _seen, "Shortcuts": _shortcuts}
    return [
        Verdict(name, *check(audit)) for name, check in (checks | {"Files": _files, "Boxes": _boxes}).items()
    ]


def extent(audit: Audit) -> str:
    """What was audited, such as `120 films of 80 patients: 100 train, 20 test`."""
    splits = ", ".join(f"{count:,} {split}" for split, count in audit.splits.items())
    whole = f"{plural(audit.counts['films'], 'film')} of {plural(audit.counts['patients'], 'patient')}"
    return f"{whole}: {splits}" if splits else whole


def score(shortcut: Shortcut) -> str:
    """The AUC of the class that is most surely predicted, with its interval."""
    figure = shortcut.aucs[shortcut.worst]
    return f"{figure.value:.2f}" + ("" if figure.low is None else f" ({figure.low:.2f} to {figure.high:.2f})")


def evidence(shortcut: Shortcut) -> dict[str, str]:
    """In words, by class: the surest AUC, and the exact test of each rare class that is confounded."""
    words = {shortcut.worst: f"AUC {score(shortcut)}"} if shortcut.aucs else {}
    for name, test in shortcut.exact.items():
        if name in shortcut.confounded_classes:
            how = (
                "one source that holds nothing else" if name in shortcut.own_source else f"AUC {test.auc:.2f}"
            )
            words[name] = f"{how}; {plural(test.patients, 'patient')}, exact p {test.p:.2g}"
    return words


def _not_compared(audit: Audit) -> str:
    """The films whose copies could not be sought, if there are any."""
    count = audit.counts["films"] - audit.counts["opened"] + len(audit.blank)
    return f"copies of {plural(count, 'unreadable or blank film')}" if count else ""


def _unless(gaps: Iterable[str], passed: str) -> tuple[Tone, str]:
    """The verdict of a check that found nothing, which passes only if it has no gaps."""
    named = "; ".join(filter(None, gaps))
    return ("muted", f"{passed} Not checked: {named}.") if named else ("good", passed)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _leaks(audit: Audit) -> tuple[Tone, str]:
    kinds = [leak.kind for leak in audit.leaks]
    if kinds:
        found = " and ".join(plural(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
        return "bad", f"The split leaks: {found} in more than one split."
    if len(audit.splits) < 2:
        return "muted", "Not checked: the manifest has no splits to compare. hilum data split makes them."
    unnamed = audit.counts["without_patient"]
    patients = f"the patients of {plural(unnamed, 'film')} without an id" if unnamed else ""
    return _unless(
        [patients, _not_compared(audit)], "No patient and no copy of a film was found in two splits."
    )


def _copies(audit: Audit) -> tuple[Tone, str]:
    if not audit.counts["opened"]:
        return "muted", "Not checked: no film opened."
    if not audit.copies:
        return _unless([_not_compared(audit)], "None found.")
    files = sum(len({member.file for member in group.members}) for group in audit.copies)
    disputed = sum(bool(group.disputed) for group in audit.copies)
    labels = f" The copies of {disputed:,} have different labels." if disputed else ""
    return "warn", f"{files:,} files show only {plural(len(audit.copies), 'distinct film')}.{labels}"


def _seen(audit: Audit) -> tuple[Tone, str]:
    seen, model = audit.seen, audit.seen.model
    if not seen.checked:
        why = f"{model} keeps no record of its films" if audit.counts["opened"] else "no film opened"
        return "muted", f"Not checked: {why}."
    if not (seen.trained or seen.calibrated):
        unopened = audit.counts["films"] - seen.checked
        gaps = [plural(unopened, "unreadable film")] if unopened else []
        return _unless(gaps, f"No film is among those that {model} was trained or calibrated on.")
    uses = {"trained": seen.trained, "calibrated": seen.calibrated}
    counts = " and ".join(f"{use} on {len(films):,}" for use, films in uses.items() if films)
    splits = Counter(member.split for member in (*seen.trained, *seen.calibrated) if member.split)
    where = f" ({', '.join(f'{count:,} in {split}' for split, count in splits.items())})" if splits else ""
    return (
        "warn",
        f"{model[0].upper()}{model[1:]} was {counts} of these films{where}. Do not score it on them.",
    )


def _shortcuts(audit: Audit) -> tuple[Tone, str]:
    others = {name: label for name, label in audit.labels.items() if not label.confounded_by}
    rare = [
        f"{name if each == '1' else f'{name} {each}'} ({plural(patients, 'patient')})"
        for name, label in others.items()
        for each, patients in label.rare.items()
    ]
    unsettled = f" Too few patients to rule one out: {_some(rare)}." if rare else ""
    if audit.confounded:
        each = [f"{label} (by {', '.join(clues)})" for label, clues in audit.confounded.items()]
        return "warn", f"These labels are confounded: {_some(each)}.{unsettled}"
    tried = {name: label for name, label in others.items() if label.checked_by and not label.rare}
    if not tried:
        return (
            "muted",
            unsettled.strip() or "Not checked: no label has both enough patients and a known clue.",
        )
    clues = next(iter(tried.values())).shortcuts
    gaps = [
        clue if len(lacking) == len(tried) else f"{clue} for {_some(lacking)}"
        for clue in clues
        if (lacking := [name for name, label in tried.items() if clue not in label.checked_by])
    ]
    untried = [name for name, label in others.items() if name not in tried and not label.rare]
    tone, text = _unless([*gaps, _some(untried)], f"None found for {_some(list(tried))}.")
    return "muted" if rare else tone, text + unsettled


def _files(audit: Audit) -> tuple[Tone, str]:
    found = [f"{plural(len(audit.unreadable), 'file')} cannot be read."] if audit.unreadable else []
    found += [f"Mostly blank: {plural(len(audit.blank), 'film')}."] if audit.blank else []
    return ("warn", " ".join(found)) if found else ("good", "Every film and mask opens.")


def _boxes(audit: Audit) -> tuple[Tone, str]:
    boxed, with_lungs = audit.counts["with_boxes"], audit.counts["with_boxes_and_lungs"]
    if not boxed and not audit.contradictions:
        return "muted", "None to check."
    places = [box.outside for box in audit.stray_boxes]
    text = (
        f"{places.count('film'):,} outside the film, on {plural(boxed, 'film')} with boxes; "
        f"{places.count('lungs'):,} outside the lungs, on the {with_lungs:,} whose lungs are known."
    )
    if audit.contradictions:
        text += f" Boxed, yet labelled as absent: {plural(len(audit.contradictions), 'finding')}."
    return "warn" if places or audit.contradictions else "good" if with_lungs == boxed else "muted", text
