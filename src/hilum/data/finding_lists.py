"""From labels such as `Cardiomegaly|Effusion` to a column for each finding."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from hilum.data.box_types import Marks, finding_of, marks
from hilum.data.columns import first_alike, is_unknown, meaning_of
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.vocabulary import ABNORMAL, FINDINGS, PNEUMONIA, identifier

_FINDING_COLUMNS = ("finding", "findings", "finding labels", "finding label")
_LABEL_COLUMNS = (*_FINDING_COLUMNS, "labels", "label", "diagnosis", "diagnoses", "pathology", "class")
_CLEAR = re.compile(r"no_findings?|no_abnormality|normal|healthy|none")
_DENIED = re.compile(r"(?:no|non|not|without)_(.+)")
_SEPARATOR = re.compile(r"[|;,+]")
_MOST_OWN = 50  # with more names than this, a column is free text
_OTHERS = FINDINGS.keys() - {PNEUMONIA}


@lru_cache(maxsize=4096)
def terms_of(label: str) -> tuple[str, ...]:
    """The findings in a label, also in a list as Python prints it. `Effusion?` is only a possible one."""
    terms = filter(identifier, _SEPARATOR.split(label))
    return tuple("possible_" * ("?" in term) + finding_of(term) for term in terms)


def finding_cells(terms: Collection[str], findings: Iterable[str], *, complete: bool) -> dict[str, object]:
    """1, 0 or None for each finding. If the terms are `complete`, a finding that they do not hint at is 0."""
    clear = bool(terms) and all(map(_CLEAR.fullmatch, terms))
    complete = complete and bool(terms) and ABNORMAL not in terms
    denied = {finding_of(match[1]) for term in terms if (match := _DENIED.fullmatch(term))}
    others = [term for term in terms if term not in FINDINGS and not _DENIED.fullmatch(term)]

    def cell(name: str) -> int | None:
        if name in terms:
            return 1
        if clear or name in denied:
            return 0
        if name == PNEUMONIA and any(marks(term) is Marks.PNEUMONIA for term in terms):
            return None
        return 0 if complete and name != ABNORMAL and not any(name in term for term in others) else None

    return {name: cell(name) for name in findings}


def add_finding_columns(labels: Labels) -> None:
    """Give the entries of a source that has no column for any finding but pneumonia one for each it names."""
    sources = defaultdict(list)
    for entry in labels.entries:
        sources[entry.cells.get("source")].append(entry)
    added = {name for entries in sources.values() for name in _add_columns(entries)}
    if added:
        labels.notes.append(f"findings named in the labels, each given a column: {', '.join(sorted(added))}")


def _add_columns(entries: list[LabelledFilm]) -> list[str]:
    filled = {
        name.lower(): name
        for entry in entries
        for name, cell in entry.cells.items()
        if cell not in (None, "")
    }
    column = first_alike(_LABEL_COLUMNS, filled)
    if column is None or _OTHERS & set(map(meaning_of, filled)):
        return []
    texts = [str(entry.cells.get(filled[column]) or "") for entry in entries]
    listed = {text: () if is_unknown(text) else terms_of(text) for text in texts}
    named = {term for terms in listed.values() for term in terms}
    piped = any("|" in text for text in listed)
    if not (named & _OTHERS or (piped and first_alike(_FINDING_COLUMNS, [column]))):
        return []
    # A film in the class `effusion` may have a nodule too, but a list of findings would name it.
    is_list = piped or any(len(FINDINGS.keys() & terms) > 1 for terms in listed.values())
    own = {
        term for term in named - FINDINGS.keys() if marks(term) in (Marks.OTHER, Marks.OBJECT, Marks.FINDING)
    }
    own = {term for term in own if not any(name in term for name in FINDINGS)}
    findings = named & FINDINGS.keys() | (own if is_list and len(own) <= _MOST_OWN else set())
    findings -= {*map(meaning_of, filled), *([PNEUMONIA] if "grade" in filled else [])}
    cells = {text: finding_cells(terms, sorted(findings), complete=is_list) for text, terms in listed.items()}
    for entry, text in zip(entries, texts, strict=True):
        entry.cells |= cells[text]
    return sorted(findings)
