"""Finding all the studies that match, in a PACS that gives only so many for one query.

Some PACS say that an answer is cut short, and others do not. But a cap is never below the longest answer
yet seen, so a shorter answer is whole. Any other is asked for again in parts: by date, then by time of day,
and last by the end of the patient's id.
"""

import string
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from statistics import median_low
from typing import NamedTuple

from hilum.errors import HilumError
from hilum.pacs.archive import Answer, Match
from hilum.pacs.errors import UNKNOWN_CALLER, Refused
from hilum.pacs.pool import ArchivePool

Span = tuple[int, int]
"""The first and the last of a range of days (as ordinals) or of minutes."""

_KEYS = (
    *("StudyInstanceUID", "StudyDate", "StudyTime", "PatientID", "AccessionNumber"),
    *("StudyDescription", "ModalitiesInStudy", "NumberOfStudyRelatedInstances"),
)
_ANY_DAY = date(1800, 1, 1).toordinal(), date(2999, 12, 31).toordinal()
_ANY_MINUTE = 0, 24 * 60 - 1
_LEAST_MINUTES = 10  # a PACS that refuses so short a time has another reason than too many matches
_MOST_REFUSALS = 25  # in a row


@dataclass(frozen=True)
class StudyQuery:
    """`keys` are the attributes to match, as pairs of keyword and value."""

    keys: tuple[tuple[str, str], ...] = ()
    days: Span | None = None
    minutes: Span | None = None
    id_ending: str = ""

    def matching(self) -> dict[str, str]:
        keys = {"PatientID": f"*{self.id_ending}"} if self.id_ending else {}
        if self.days:
            keys["StudyDate"] = "-".join(
                dict.fromkeys(f"{date.fromordinal(day):%Y%m%d}" for day in self.days)
            )
        if self.minutes:
            # The range ends where the next begins, so that no fraction of a second falls between them.
            first, end = (f"{each // 60:02}{each % 60:02}" for each in (self.minutes[0], self.minutes[1] + 1))
            keys["StudyTime"] = f"{first}-{'' if end == '2400' else end}"
        return keys | dict(self.keys)

    def is_contradicted(self, key: str, study: Match) -> bool:
        """Whether a study does not match this query's date, time or end of an id, whichever `key` is."""
        if key == "PatientID":
            return bool(study[key]) and not study[key].lower().endswith(self.id_ending.lower())
        span, value = (self.days, day_of(study)) if key == "StudyDate" else (self.minutes, _minute_of(study))
        return bool(span and value is not None and not span[0] <= value <= span[1] + (key == "StudyTime"))


_Asked = tuple[StudyQuery, Answer]


class Gap(NamedTuple):
    """A `part` of a `query` that may have more studies than were listed."""

    query: StudyQuery
    part: StudyQuery
    reason: str


class StudySearch:
    """Safe to use from any thread."""

    def __init__(self, pool: ArchivePool) -> None:
        self._pool, self._longest, self._refusals, self._cap = pool, 2, 0, 0
        self._ignored: set[str] = set()  # the keys that the PACS has been seen not to match
        self._unsplit: list[tuple[StudyQuery, StudyQuery, Answer]] = []

    def studies(self, query: StudyQuery) -> list[Match]:
        found, unsplit = self._completed(query, self._ask(query))
        self._unsplit.extend([(query, *each) for each in unsplit])
        return [*found.values()]

    def gaps(self) -> list[Gap]:
        """Call this after all the searches, since any of them may be the one that reveals a cap."""
        return [
            Gap(query, part, answer.refusal or f"it lists at most {self._cap} studies at once")
            for query, part, answer in self._unsplit
            if answer.refusal or len(answer.matches) == self._cap == self._longest
        ]

    def _completed(self, query: StudyQuery, answer: Answer) -> tuple[dict[str, Match], list[_Asked]]:
        """The answer's matches and those that it left out, by UID; and the parts that may still hide some."""
        found, listed = {match["StudyInstanceUID"]: match for match in answer.matches}, len(answer.matches)
        if not answer.refusal and listed < self._longest:
            return found, []
        for key, parts in _splits(query, answer.matches):
            if key in self._ignored:
                continue
            unsplit = []
            for part in parts:
                narrower = self._ask(part)
                if any(part.is_contradicted(key, match) for match in narrower.matches):
                    self._ignored.add(key)
                    break
                more, doubtful = self._completed(part, narrower)
                found |= more
                unsplit += doubtful
            else:
                self._cap = max(self._cap, listed) if len(found) > listed else self._cap
                return found, unsplit
        return found, [(query, answer)]

    def _ask(self, query: StudyQuery) -> Answer:
        self._pool.pace()
        keys = dict.fromkeys(_KEYS, "") | query.matching()
        try:
            answer = self._pool.call(lambda archive: archive.find("STUDY", keys))
        except Refused as error:  # some drop the line on a query with too many matches
            answer = Answer([], str(error))
        self._longest = max(self._longest, len(answer.matches))
        self._refusals = self._refusals + 1 if answer.refusal and not answer.matches else 0
        if self._refusals >= _MOST_REFUSALS:
            raise HilumError(f"the PACS refuses every query: {answer.refusal}. {UNKNOWN_CALLER}")
        return answer


def _splits(query: StudyQuery, matches: list[Match]) -> Iterator[tuple[str, list[StudyQuery]]]:
    """Each key by which a query can be split, with narrower queries that together match the same studies.

    A PACS that lists nothing when there is too much is asked for halves.
    """
    days, minutes = query.days or _ANY_DAY, query.minutes or _ANY_MINUTE
    if matches:
        day_spans = _around_median(days, [day for each in matches if (day := day_of(each))])
        times = [minute for each in matches if (minute := _minute_of(each)) is not None]
        minute_spans = _around_median(minutes, times) if len(times) == len(matches) else []
    else:
        day_spans = _halves(days, 1) if query.days else []
        minute_spans = _halves(minutes, 2 * _LEAST_MINUTES) if query.days else []
    if day_spans:
        yield "StudyDate", [replace(query, days=span) for span in day_spans]
    if minute_spans:
        yield "StudyTime", [replace(query, minutes=span) for span in minute_spans]
    ids, ending = {match["PatientID"].lower() for match in matches}, query.id_ending
    if len(ids) > 1 and "PatientID" not in dict(query.keys):
        letters = sorted({*string.digits, *string.ascii_letters, *"".join(ids)} - {*"*?\\, "})
        whole_id = [replace(query, keys=(*query.keys, ("PatientID", ending)))] if ending else []
        yield "PatientID", whole_id + [replace(query, id_ending=letter + ending) for letter in letters]


def _halves(span: Span, shortest: int) -> list[Span]:
    first, last = span
    middle = (first + last) // 2
    return [(first, middle), (middle + 1, last)] if last - first >= shortest else []


def _around_median(span: Span, values: list[int]) -> list[Span]:
    """What lies before, at and after the median; nothing if the span is a single value."""
    first, last = span
    if first == last or not values:
        return []
    middle = min(max(median_low(values), first), last)
    return [(a, b) for a, b in ((first, middle - 1), (middle, middle), (middle + 1, last)) if a <= b]


def day_of(study: Match) -> int | None:
    try:
        return date.fromisoformat(study["StudyDate"].replace(".", "")).toordinal()
    except ValueError:
        return None


def _minute_of(study: Match) -> int | None:
    time = study["StudyTime"].replace(":", "")[:4]
    return 60 * int(time[:2]) + int(time[2:]) if len(time) == 4 and time.isdecimal() else None


def month_by_month(days: Span, most: int = 120) -> Iterator[Span]:
    """A range in pieces that a PACS answers quickly: of 31 days, or longer if there would be over `most`."""
    first, last = days
    step = max(31, (last - first) // most + 1)
    return ((start, min(start + step - 1, last)) for start in range(first, last + 1, step))
