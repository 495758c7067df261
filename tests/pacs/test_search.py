"""Searching a PACS that caps its answers, against a list whose contents are known."""

import re
from datetime import date
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.errors import HilumError
from hilum.pacs.archive import Answer
from hilum.pacs.pool import ArchivePool
from hilum.pacs.search import StudyQuery, StudySearch

MARCH = date(2024, 3, 1).toordinal(), date(2024, 3, 31).toordinal()


class ListArchive:
    """Matches as DICOM does. Over its `cap` it is `silent`, `says` so, or `refuses` to list any."""

    def __init__(self, studies, cap, manner, ignored=()):
        self.cap, self.manner, self.ignored, self.asked = cap, manner, ignored, 0
        self.studies = [
            {
                "StudyInstanceUID": f"1.{number}",
                "StudyDate": f"202403{day:02}",
                "StudyTime": time,
                "PatientID": id,
            }
            for number, (day, time, id) in enumerate(studies)
        ]

    def find(self, level, keys):
        self.asked += 1
        wanted = {key: value for key, value in keys.items() if value and key not in self.ignored}
        found = [each for each in self.studies if all(matches(key, each[key], wanted[key]) for key in wanted)]
        if len(found) <= self.cap:
            return Answer(found)
        return Answer(
            found[: self.cap * (self.manner != "refuses")], None if self.manner == "silent" else "too many"
        )


def matches(key, value, pattern):
    if key == "PatientID":
        return fnmatchcase(value, pattern)
    first, *last = pattern.split("-")
    return bool(value) and first <= value <= ((last or [first])[0] or "9")


def search(archive, days=MARCH):
    searching = StudySearch(ArchivePool(lambda: archive, 1))
    found = searching.studies(StudyQuery(days=days))
    return sorted(each["StudyInstanceUID"] for each in found), searching.gaps()


TIMES = st.sampled_from(["", "000000", "0930", "093000", "093059.5", "093100", "1200", "235959.999"])


@given(
    st.lists(st.tuples(st.sampled_from([1, 2, 17, 31]), TIMES), max_size=40),
    st.integers(2, 9),
    st.sampled_from(["silent", "says"]),
    st.sampled_from([MARCH, None]),
)
def test_every_study_is_found_whatever_the_cap(studies, cap, manner, days):
    untimed = {day for day, time in studies if not time}  # a PACS has times for a day, or has none
    dated = [(day, "" if day in untimed else time, str(7 * n)) for n, (day, time) in enumerate(studies)]
    archive = ListArchive(dated, cap, manner)
    assert search(archive, days) == (sorted(each["StudyInstanceUID"] for each in archive.studies), [])


def test_a_pacs_that_lists_nothing_when_there_is_too_much_is_asked_for_less():
    archive = ListArchive([(1 + n % 3, f"{n % 24:02}1500", f"P{n}") for n in range(60)], 5, "refuses")
    found, gaps = search(archive)
    assert (len(found), gaps) == (60, [])


def test_a_pacs_without_a_cap_is_asked_only_a_few_times():
    archive = ListArchive([(1 + n % 31, "120000", f"P{n}") for n in range(1000)], 10_000, "silent")
    assert len(search(archive)[0]) == 1000 and archive.asked == 4


@pytest.mark.parametrize("manner", ["silent", "says"])
def test_what_cannot_be_narrowed_below_the_cap_is_reported(manner):
    studies = [(1 + n % 2, "120000", f"P{n}") for n in range(20)]
    archive = ListArchive(studies, 4, manner, ignored=("StudyTime", "PatientID"))
    found, gaps = search(archive)
    assert len(found) == 8 and [gap.part.matching() for gap in gaps] == [
        {"StudyDate": "20240301"},
        {"StudyDate": "20240302"},
    ]
    assert all(re.search("too many|at most 4", gap.reason) for gap in gaps) and archive.asked < 20


def test_a_pacs_that_refuses_everything_is_not_asked_for_ever():
    archive = ListArchive([], -1, "refuses")
    with pytest.raises(HilumError, match="refuses every query"):
        search(archive)
    assert archive.asked == 25
