"""The one rule for when two films are one person's.

It has two directions. A split must keep together all films that may be one person's (`possibly_same`),
and a trend may chart together only those that surely are (`surely_same`). Both say where they were in doubt.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from hilum.film.groups import equal_pairs, linked_groups

if TYPE_CHECKING:
    from pydicom import Dataset

_NO_ID = re.compile(
    r"(anon[a-z]*|unknown|no|none|null|n/?a|removed|redacted|de-?identified|xx+)[ _^-]?(patient|id|name)?",
    re.IGNORECASE,
)
_NO_NUMBER = re.compile(r"[\W_0]*")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(\1\d{3})*")
_WHOLE_NUMBER = re.compile(r"(\d+)[.,]0+")
_SEPARATORS = re.compile(r"[\s_-]+")
DIGEST = re.compile(r"dicom-[0-9a-f]{16}")
_FEW_IDS, _MANY_IDS = 3, 20
_MOST_COMPARED = 200


class PatientKey(NamedTuple):
    """What a film's header and its manifest's row say of whose it is. An unknown field is empty.

    It is false if it names nobody. All fields are text, so `json.dumps(key)` stores it and
    `PatientKey(*json.loads(text))` restores it. Its digests are unsalted: never put one in an output.
    """

    cell: str = ""
    source: str = ""
    header_id: str = ""
    header_alias: str = ""
    """The digest of the header's id in any spelling; empty if the id is an anonymiser's placeholder."""
    issuer: str = ""
    institution: str = ""
    name: str = ""
    birth_date: str = ""
    sex: str = ""

    @classmethod
    def of(cls, header: "Dataset | None" = None, patient_id: str | None = None) -> "PatientKey":
        """The key in a DICOM header. `patient_id` serves where the header has no id, or there is none."""
        given = header_text(header, "PatientID") or (patient_id or "").strip()
        name = _name(header_text(header, "PatientName"))
        birth_date = re.sub(r"\D", "", header_text(header, "PatientBirthDate"))[:8]
        return cls(
            header_id=id_digest(given),
            header_alias="" if names_nobody(given) else id_digest(any_spelling(given)),
            issuer=id_digest(header_text(header, "IssuerOfPatientID").casefold()),
            institution=id_digest(_name(header_text(header, "InstitutionName"))),
            name="" if name == _name(given) else id_digest(name),
            birth_date="" if names_nobody(birth_date) else id_digest(birth_date),
            sex=_sex(header_text(header, "PatientSex")),
        )

    def with_cells(
        self, patient: str | None, source: str | None = None, sex: str | None = None
    ) -> "PatientKey":
        """The key with a manifest's cells. An id is sure only within one `source`."""
        placeholder = patient == self.header_id and not self.header_alias
        cell = "" if placeholder else (patient or "").strip()
        return PatientKey(cell, (source or "").casefold(), *self[2:-1], self.sex or _sex(sex or ""))

    def __bool__(self) -> bool:
        return bool(self.cell or self.header_alias)

    def __repr__(self) -> str:
        return "PatientKey(...)"

    @property
    def lookup(self) -> str | None:
        """Text to index a header's key by: it is equal for all whose ids may be the same."""
        return self.header_alias or None

    def doubt(self, other: "PatientKey") -> str | None:
        """Why the two films may be of different people, in words; None if they are surely of one."""
        if set(self._sure_ids()).isdisjoint(other._sure_ids()):
            alike = not set(self.possible_ids()).isdisjoint(other.possible_ids())
            return "their ids are alike but not the same" if alike else "they share no id"
        if _differ(self._own_cell(), other._own_cell()):
            return "the manifest gives them different patients"
        facts = {"sources": "source", "names": "name", "birth dates": "birth_date", "sexes": "sex"}
        for words, field in (facts | {"issuers of the id": "issuer"}).items():
            if _differ(getattr(self, field), getattr(other, field)):
                return f"their {words} differ"
        if self.header_id == other.header_id:
            if self.issuer != other.issuer:
                return "only one names the issuer of the id"
            if self.birth_date != other.birth_date:
                return "only one has a birth date"
        confirmed = self.issuer or (self.name and other.name and self.birth_date)
        if _differ(self.institution, other.institution) and not confirmed:
            return "their institutions differ"
        return None

    def _own_cell(self) -> str:
        """The manifest's id, unless it is a word for no id or was made from a header's."""
        return "" if _NO_ID.fullmatch(self.cell) or holds_digest(self.cell) else one_spelling(self.cell)

    def _sure_ids(self) -> Iterator[str]:
        if self.cell and not _NO_ID.fullmatch(self.cell):
            yield one_spelling(self.cell)
        if self.header_alias:
            yield self.header_id

    def _cell_ids(self) -> tuple[str, ...]:
        if not self.cell or holds_digest(self.cell):
            return (self.cell.casefold(),) if self.cell else ()
        return tuple(map(id_digest, {self.cell, any_spelling(self.cell)}))

    def _header_ids(self) -> tuple[str, ...]:
        return (self.header_id, self.header_alias) if self.header_alias else ()

    def possible_ids(self) -> tuple[str, ...]:
        """Digests of its ids. Two keys share one if their ids may be the same."""
        return self._cell_ids() + self._header_ids()


class Patients(NamedTuple):
    """The indices of each person's films, every film being in one group; and what was in doubt, in words."""

    groups: list[list[int]]
    notes: list[str]


def possibly_same(keys: Sequence[PatientKey]) -> Patients:
    """The films that may be one person's, as a split must keep them together.

    An id joins films in any spelling, from any source, and whether a cell or a header holds it. So do a name
    and a birth date together.
    """
    distinct = {key: index for index, key in reversed([*enumerate(keys)])}
    marks: list[tuple[int, object]] = [
        (index, each) for key, index in distinct.items() for each in key._cell_ids()
    ]
    marks += [(index, key) for index, key in enumerate(keys) if key]
    by_id, by_name = defaultdict(list), defaultdict(list)
    for index, key in enumerate(keys):
        if key.header_alias:
            by_id[key.header_alias].append(index)
        if key.name and key.birth_date:
            by_name[key.name, key.birth_date].append(index)
    named = len({key.cell for key in distinct if key.cell})
    ignored = 0
    for films in by_id.values():
        cells = {keys[index]._own_cell() for index in films}
        if len(cells) > min(max(_FEW_IDS, named // 2), _MANY_IDS):  # an anonymiser gave everyone this id
            ignored += 1
            films = [index for index in films if not keys[index]._own_cell()]
        elif len(cells) > 1 and all(cells) and all(keys[index].birth_date for index in films):
            marks += [(index, (keys[index].header_alias, keys[index].birth_date)) for index in films]
            continue
        marks += [(index, each) for index in films for each in keys[index]._header_ids()]
    for person, films in by_name.items():
        if len({keys[index].header_id or keys[index].cell or index for index in films}) <= _FEW_IDS:
            marks += [(index, person) for index in films]
    groups = linked_groups(equal_pairs(marks), len(keys))
    doubts = Counter(filter(None, (_first_doubt([keys[index] for index in group]) for group in groups)))
    notes = [f"patients kept together although {why}: {count:,}" for why, count in doubts.most_common()]
    if ignored:
        notes.append(f"DICOM patient ids that many of the manifest's patients share, ignored: {ignored:,}")
    return Patients(groups, notes)


def surely_same(keys: Sequence[PatientKey]) -> Patients:
    """The films that are surely one person's, as a trend may chart them together.

    They share an id, and nothing else that is known of them disagrees. A film that would fit two people
    goes with neither.
    """
    ids = {key: (*key._sure_ids(),) for key in set(keys)}
    marks = [(index, each) for index, key in enumerate(keys) for each in ids[key]]
    groups: list[list[int]] = []
    doubts: Counter[str] = Counter()
    for films in linked_groups(equal_pairs(marks), len(keys)):
        distinct = [*dict.fromkeys(keys[index] for index in films)]
        if (why := _first_doubt(distinct)) is None:
            groups.append(films)
            continue
        doubts[why] += 1
        compared = distinct if len(distinct) <= _MOST_COMPARED else None
        fits = {key: tuple(not key.doubt(each) for each in compared) if compared else key for key in distinct}
        parts = defaultdict(list)
        for index in films:
            parts[fits[keys[index]]].append(index)
        groups += parts.values()
    notes = [f"ids whose films are kept apart, as {why}: {count:,}" for why, count in doubts.most_common()]
    return Patients(sorted(groups), notes)


def _first_doubt(keys: Sequence[PatientKey]) -> str | None:
    pairs = combinations(dict.fromkeys(keys), 2)
    return next(filter(None, (one.doubt(other) for one, other in pairs)), None)


def names_nobody(patient_id: str | None) -> bool:
    """Whether a header's patient id is absent, or is what an anonymiser leaves in its place."""
    return not patient_id or bool(_NO_ID.fullmatch(patient_id) or _NO_NUMBER.fullmatch(patient_id))


def id_digest(text: str) -> str:
    """What a manifest's `patient` holds for a header's id. It is unsalted, so it must not be exported."""
    return text and "dicom-" + sha256(text.encode(errors="replace")).hexdigest()[:16]


def holds_digest(text: str) -> bool:
    """Whether text holds an `id_digest`, from which the id can be found by trying all likely ones."""
    return "dicom-" in text and bool(DIGEST.search(text))


def one_spelling(patient: str) -> str:
    """An id without its letter case, and without the `.0` that pandas and spreadsheets add to a number."""
    whole = not _THOUSANDS.fullmatch(patient) and _WHOLE_NUMBER.fullmatch(patient)
    return whole[1] if whole else unicodedata.normalize("NFC", patient).casefold()


def header_text(header: "Dataset | None", keyword: str) -> str:
    """An attribute as text; empty if it is absent or too damaged to decode."""
    with suppress(Exception):  # pydicom raises many kinds
        return "" if header is None else str(header.get(keyword) or "").strip(" \0")
    return ""


def any_spelling(patient: str) -> str:
    """The same also for ids that differ in separators, or in a number's leading zeros or thousands marks."""
    plain = re.sub(r"\D", "", patient) if _THOUSANDS.fullmatch(patient) else one_spelling(patient)
    return (plain.lstrip("0") or "0") if plain.isdigit() else _SEPARATORS.sub("-", plain)


def _name(name: str) -> str:
    """The family and the first name, without letter case, accents and punctuation."""
    written = next(filter(None, name.split("=")), "")
    letters = unicodedata.normalize("NFKD", "".join(written.split("^")[:2]).casefold())
    return "" if names_nobody(plain := "".join(filter(str.isalnum, letters))) else plain


def _sex(text: str) -> str:
    return text.upper() if text.upper() in ("M", "F") else ""


def _differ(one: str, other: str) -> bool:
    return bool(one and other and one != other)
