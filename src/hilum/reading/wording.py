"""A reading in words. A negative is never called normal: the model looks for nothing but pneumonia."""

from hilum.reading.priority import outcome
from hilum.reading.reading import Lesion, Reading

VERDICTS = {
    "positive": "pneumonia suspected",
    "uncertain": "uncertain",
    "ok": "read",
    "negative": "no pneumonia found",
    "unsuitable": "unsuitable",
    "error": "error",
}


def verdict(reading: Reading) -> str:
    return VERDICTS[outcome(reading)]


def percent(share: float) -> str:
    """A share that is neither none nor all never rounds to 0% or 100%."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def likeliest(reading: Reading) -> dict[str, str]:
    """The most probable class of each class head.

    The grade says what a pneumonia looks like, so it follows the decision and never speaks against it.
    """
    heads = dict(reading.classes or {})
    if "grade" in heads and outcome(reading) in ("positive", "negative"):
        clear = outcome(reading) == "negative"
        grades = {name: share for name, share in heads["grade"].items() if (name == "negative") == clear}
        heads["grade"] = grades or heads["grade"]
    return {head: max(each, key=each.__getitem__) for head, each in heads.items()}


def class_name(name: str) -> str:
    return name.replace("_", " ")


def head_name(head: str) -> str:
    return "COVID-19 appearance" if head == "grade" else class_name(head).capitalize()


def site(lesion: Lesion) -> str:
    """Where a lesion lies, such as `right lower zone`; empty if that is not known."""
    return " ".join(
        filter(None, [lesion.side, lesion.zone, "zone" if lesion.zone else lesion.side and "lung"])
    )


def findings(reading: Reading) -> str:
    """The sentences that follow the `verdict`."""
    if reading.status != "ok":
        return f"Not read: {(reading.reason or reading.status).rstrip('.')}."
    if outcome(reading) == "negative":
        return "Other disease is not ruled out."
    sentences = [_opacity(reading)]
    if (grade := likeliest(reading).get("grade")) in {"typical", "indeterminate", "atypical"}:
        sentences.append(f"The appearance is {grade} for COVID-19.")
    return " ".join(filter(None, sentences))


def _opacity(reading: Reading) -> str:
    sites = list(dict.fromkeys(filter(None, map(site, reading.lesions or ()))))
    involved = reading.severity.involved if reading.severity else None
    clauses = []
    if sites:
        clauses.append(
            "centred on the " + " and the ".join(filter(None, [", the ".join(sites[:-1]), sites[-1]]))
        )
    if involved:
        clauses.append(f"involving {percent(involved)} of the lungs")
    return f"Opacity {', '.join(clauses)}." if clauses else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
