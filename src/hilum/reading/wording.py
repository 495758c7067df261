"""A reading in words. No film is called normal: one with nothing found says what was looked for."""

import math
from collections.abc import Iterable, Sequence

from hilum.reading.priority import outcome
from hilum.reading.reading import Finding, Lesion, Reading
from hilum.vocabulary import ABNORMAL, PNEUMONIA, FindingSpec

RESEARCH_ONLY = "For research only. Not a medical device, and not for patient care."

VERDICTS = {
    "positive": "finding suspected",
    "uncertain": "uncertain",
    "ok": "read",
    "negative": "nothing found",
    "unsuitable": "unsuitable",
    "error": "error",
}
"""Each outcome in words, for counts and filters."""

_NAMED_NEGATIVES = 2  # a headline names what was not found if there are no more than these


def shown_findings(reading: Reading) -> dict[str, Finding]:
    """The positive and uncertain findings to put in words, the gravest first.

    `abnormal` is left out where a named finding says as much.
    """
    found = reading.found()
    if ABNORMAL in found:
        named = {finding.decision for name, finding in found.items() if name != ABNORMAL}
        if named & {"positive", found[ABNORMAL].decision}:
            del found[ABNORMAL]
    return found


def headline(reading: Reading, most: int | None = None) -> str:
    """What was found, such as `Pneumothorax and mass suspected; possible atelectasis`.

    Findings beyond the `most` gravest are only counted.
    """
    if outcome(reading) == "negative":
        absent = [reading.spec(name).label for name in reading.decided()]
        return f"No {listing(absent, 'or')} found" if len(absent) <= _NAMED_NEGATIVES else "Nothing found"
    shown = list(shown_findings(reading).items())
    positive, uncertain = (
        listing([reading.spec(name).label for name, each in shown[:most] if each.decision == decision])
        for decision in ("positive", "uncertain")
    )
    clauses = [positive and f"{positive} suspected", uncertain and f"possible {uncertain}"]
    rest = len(shown) - len(shown[:most])
    text = "; ".join(filter(None, clauses)) or VERDICTS[outcome(reading)]
    return capitalised(f"{text} (+{rest} more)" if rest else text)


def priority_label(reading: Reading) -> str:
    """`Urgent`, `Abnormal` or `Routine`; for a film with no priority, `Read`, `Unsuitable` or `Error`."""
    return capitalised(level_name(reading.priority or reading.status))


def level_name(level: str) -> str:
    """One of the priority's `LEVELS` in words."""
    return VERDICTS.get(level, level)


def with_probability(reading: Reading, name: str) -> str:
    """A finding in a list, such as `pneumothorax 90%` or `possible mass 48%`."""
    finding = reading.findings[name]
    label = f"{'possible ' * (finding.decision == 'uncertain')}{reading.spec(name).label}"
    return label if finding.probability is None else f"{label} {percent(finding.probability)}"


def findings(reading: Reading) -> str:
    """The `sentences` as one paragraph."""
    return " ".join(sentences(reading))


def sentences(reading: Reading) -> list[str]:
    """What follows the headline: where each finding lies, the measurements, and what was looked for."""
    if reading.status != "ok":
        return [f"Not read: {(reading.reason or reading.status).rstrip('.')}."]
    names = list(shown_findings(reading))
    if PNEUMONIA in reading.findings and reading.findings[PNEUMONIA].probability is None:
        names.append(PNEUMONIA)  # a model that only locates opacities
    every = [*(description(reading, name) for name in names), appearance(reading), ratio(reading)]
    if outcome(reading) == "negative":
        every.append(looked_for(map(reading.spec, reading.decided())))
    return list(filter(None, every))


def looked_for(specs: Iterable[FindingSpec]) -> str:
    """The sentences that go with any statement that nothing was found."""
    labels = sought(specs)
    return f"Looked for: {listing(labels)}. Other disease is not ruled out." if labels else ""


def sought(specs: Iterable[FindingSpec]) -> list[str]:
    """The names of the findings that were looked for, with `any abnormality` last."""
    ordered = sorted(specs, key=lambda spec: spec.name == ABNORMAL)
    return [f"any {spec.label}" if spec.name == ABNORMAL else spec.label for spec in ordered]


def description(reading: Reading, name: str) -> str:
    """A sentence on where one finding lies and how large it is; empty if that is not known."""
    finding = reading.findings[name]
    lesions = [lesion for lesion in finding.lesions or () if not lesion.faint]
    sites = listing([f"the {each}" for each in dict.fromkeys(map(site, lesions)) if each])
    if name == PNEUMONIA:
        involved = reading.severity.involved if reading.severity else None
        clauses = [
            sites and f"centred on {sites}",
            involved and f"involving {percent(involved)} of the lungs",
        ]
        return f"Opacity {', '.join(map(str, filter(None, clauses)))}." if any(clauses) else ""
    if not sites:
        return ""
    text = f"{'possible ' * (finding.decision == 'uncertain')}{reading.spec(name).label} in {sites}"
    if extent := size(max(lesions, key=_area), reading):
        text += f", {'the largest ' * (len(lesions) > 1)}in a box of {extent}"
    return f"{capitalised(text)}."


def appearance(reading: Reading) -> str:
    """The COVID-19 appearance, where the reading names one."""
    if not reading.appearance:
        return ""
    return (
        f"The pattern is {class_name(reading.appearance)} for COVID-19; "
        "other infections and oedema also give this pattern."
    )


def ratio(reading: Reading) -> str:
    """The cardiothoracic ratio, where the reading has one."""
    if not reading.measurements or reading.measurements.ctr is None:
        return ""
    caveat = ", on an AP view, which magnifies the heart" * reading.measurements.ctr_magnified
    return f"The cardiothoracic ratio is {reading.measurements.ctr:.2f}{caveat}."


def lesion_name(reading: Reading, finding: str, lesion: Lesion) -> str:
    """What to call a lesion, on one line: a pneumonia's by its type, any other by its finding."""
    return " ".join(
        (class_name(lesion.type) if finding == PNEUMONIA else reading.spec(finding).label).split()
    )


def site(lesion: Lesion) -> str:
    """Where a lesion lies, such as `right lower zone`; empty if that is not known."""
    return " ".join(
        filter(None, [lesion.side, lesion.zone, "zone" if lesion.zone else lesion.side and "lung"])
    )


def size(lesion: Lesion, reading: Reading) -> str:
    """A lesion's width and height, such as `31 × 24 mm at the detector`; empty without a pixel spacing."""
    if not lesion.size_mm:
        return ""
    width, height = lesion.size_mm
    return f"{width:.0f} × {height:.0f} mm{' at the detector' * (reading.sizes_at != 'patient')}"


def likeliest(reading: Reading) -> dict[str, str]:
    """The most probable class of each class head, for tables of data. People are shown `named_classes`.

    The grade says what a pneumonia looks like, so it follows that decision and never speaks against it.
    """
    heads = dict(reading.classes or {})
    decision = reading.findings[PNEUMONIA].decision if PNEUMONIA in reading.findings else None
    if "grade" in heads and decision in ("positive", "negative"):
        clear = decision == "negative"
        grades = {name: share for name, share in heads["grade"].items() if (name == "negative") == clear}
        heads["grade"] = grades or heads["grade"]
    return {head: max(each, key=each.__getitem__) for head, each in heads.items()}


def named_classes(reading: Reading) -> dict[str, str]:
    """The class of each head to put in words: the likeliest, and a grade only as the `appearance`."""
    named = {head: name for head, name in likeliest(reading).items() if head != "grade"}
    return {"grade": reading.appearance} | named if reading.appearance else named


def estimates(reading: Reading) -> dict[str, str]:
    """The numbers of the model's numeric heads, such as `54.2`, by titles such as `Estimated age`."""
    return {
        f"Estimated {class_name(name)}": f"{value:,.1f}" if abs(value) >= 1 else f"{value:.2g}"
        for name, value in (reading.values or {}).items()
    }


def class_name(name: str) -> str:
    return name.replace("_", " ")


def head_name(head: str) -> str:
    return "COVID-19 appearance" if head == "grade" else class_name(head).capitalize()


def percent(share: float) -> str:
    """A share that is neither none nor all never rounds to 0% or 100%."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{whole_percent(share)}%"


def whole_percent(share: float) -> int:
    """The one rounding of a share: a half goes up, `<1%` is 0 and `>99%` is 100."""
    return 0 if share < 0.01 else 100 if share > 0.99 else math.floor(round(100 * share, 6) + 0.5)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(words: Sequence[str], conjunction: str = "and") -> str:
    """Such as `a, b and c`."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capitalised(text: str) -> str:
    """With a capital first letter. `str.capitalize` would lower the others, as in `COVID-19`."""
    return text[:1].upper() + text[1:]


def _area(lesion: Lesion) -> float:
    x0, y0, x1, y1 = lesion.box
    return (x1 - x0) * (y1 - y0)
