import re
from datetime import datetime
from itertools import permutations

import numpy as np
import pytest
from film.phantoms import save_dicom
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset
from read_phantoms import PhantomReader, phantom_reading, save_film

from hilum.data.dates import parse_dates
from hilum.film.taken import taken_at
from hilum.reading import Reading, Severity
from hilum.report import patients
from hilum.report.trend import change_in_words, chart_line, day_ticks, summary, trend
from hilum.workflows.read.batch import read_batch


def involving(share):
    return Reading(source="a", severity=Severity(involved=share))


class GradedReader(PhantomReader):
    """A film's grey level gives its involvement too."""

    def read(self, path, **known):
        reading = super().read(path)
        if reading.status != "ok":
            return reading
        share = reading.pneumonia.probability
        return phantom_reading(share, film=reading.film, severity=Severity(involved=share, extent=8 * share))


@pytest.fixture
def report(tmp_path, monkeypatch, same_process):
    """Read the films, and give the page and each patient's captions."""
    monkeypatch.setattr("hilum.workflows.read.batch.Reader", GradedReader)

    def read(*paths):
        read_batch(paths, tmp_path / "out", formats="html")
        page = (tmp_path / "out/report.html").read_text()
        cards = re.findall(r'id="patient-\d+">(.*?)</article>', page, re.DOTALL)
        return page, [re.findall(r"<figcaption><b>(.*?)</b>", card) for card in cards]

    return read


@pytest.fixture
def manifest(tmp_path):
    """A manifest of rows `(patient, time, involvement)`."""

    def write(column, *rows, name="films"):
        lines = [f"file;patient;{column}"]
        for number, (patient, when, share) in enumerate(rows):
            lines.append(f"{save_film(tmp_path / f'{name}{number}.png', share).name};{patient};{when}")
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
        return tmp_path / f"{name}.csv"

    return write


def test_change_is_since_the_last_earlier_film_that_was_read():
    unsuitable = Reading(source="a", status="unsuitable")
    films = [(9, involving(0.2), "e"), (2, involving(0.5), "a"), (4, unsuitable, "b"), (5, None, "c")]
    points = trend([*films, (5, involving(0.62), "d"), (9, involving(0.62), "f")])
    assert [(each.film, each.change, change_in_words(each)) for each in points] == [
        ("a", None, ""),
        ("b", None, ""),
        ("c", None, ""),
        ("d", 0.12, "up 12 points from 50% on day 2"),
        ("e", -0.42, "down 42 points from 62% on day 5"),
        ("f", 0, "unchanged from 62% on day 5"),
    ]


def test_days_are_calendar_days_and_films_of_one_day_are_told_by_their_time():
    times = [datetime(2021, 2, 28, 6), datetime(2021, 2, 28, 23), datetime(2021, 3, 1, 1)]
    points = trend((when, involving(0.5), None) for when in times)
    assert [point.label for point in points] == ["day 0, 06:00", "day 0, 23:00", "day 1"]
    assert change_in_words(points[2]) == "unchanged from 50% on day 0, 23:00"


def test_a_trend_does_not_depend_on_the_order_of_its_films():
    dated = [(1, 0, 0.2), (3, 0, 0.96), (3, 0, 0.65), (3, 9, 0.7), (5, 0, 0.94), (5, 0, 0.8)]
    films = [(datetime(2021, 3, day, hour), involving(share), share) for day, hour, share in dated]
    points = trend(films)
    assert all(trend(order) == points for order in permutations(films))
    assert [change_in_words(point) for point in points[3:]] == [
        "up 76 points from 20% on day 0",
        "up 3 points from 77%, the mean of 3 films on day 2",
        "up 17 points from 77%, the mean of 3 films on day 2",
    ]
    assert summary(points) == (
        "Day 4: 87% of the lungs involved (the mean of 2 films, whose order is not known), "
        "up 10 points from 77%, the mean of 3 films on day 2."
    )
    assert np.allclose(chart_line(points), [(0, 0.2), (2, 0.77), (4, 0.87)])


def test_an_older_figure_is_not_passed_off_as_the_latest_films():
    points = trend([(0, involving(0.845), 0), (3, Reading(source="a", status="unsuitable"), 1)])
    assert (
        summary(points) == "Day 0: 85% of the lungs involved. The latest film, on day 3, has no measurement."
    )


@given(st.integers(10, 990), st.integers(10, 990))
def test_a_change_is_the_difference_of_the_shares_that_are_shown(before, after):
    words = summary(trend([(0, involving(before / 1000), 0), (1, involving(after / 1000), 1)]))
    now, then = map(int, re.findall(r"(\d+)%", words))
    assert (now, then) == ((after + 5) // 10, (before + 5) // 10)
    assert (
        f"{'up' if now > then else 'down'} {abs(now - then)} point" if now != then else "unchanged"
    ) in words


@given(st.lists(st.integers(-(10**6), 10**7).map(lambda minutes: minutes / 1440), min_size=1, max_size=4))
def test_a_few_ticks_span_all_the_days(days):
    ticks = day_ticks(trend((day, None, None) for day in days))
    assert 2 <= len(ticks) <= 10 and np.all(np.diff(ticks) > 0)
    assert ticks[0] - 1e-6 <= min(days) and max(days) <= ticks[-1] + 1e-6


def test_the_report_follows_each_patient_and_names_none(tmp_path, manifest, report):
    rows = [("MRN-77", 8, 0.3), ("MRN-88", 1, 0.7), ("MRN-77", 2, 0.8), ("MRN-88", 3, 0.9), ("MRN-77", 5, 0)]
    page, shown = report(manifest("day", *rows, ("MRN-99", 1, 0.9), ("", 1, 0.9), ("", 2, 0.9)))
    assert shown == [["Day 1 · 70%", "Day 3 · 90%"], ["Day 2 · 80%", "Day 5", "Day 8 · 30%"]]
    assert "Day 8: 30% of the lungs involved, down 50 points from 80% on day 2." in page
    (x0, y0), (x1, y1) = np.array(re.findall(r'<circle.*?cx="(.*?)" cy="(.*?)"', page)[2:], float)
    assert x0 < x1 and y1 - y0 == pytest.approx(0.5 * 180)
    assert "MRN" not in page + (tmp_path / "out/readings.jsonl").read_text()


def test_two_manifests_may_each_have_a_patient_1(manifest, report):
    page, shown = report(manifest("day", (1, 0, 0.7)), manifest("day", (1, 4, 0.9), name="others"))
    assert shown == [] and "kept apart, as their sources differ: 1." in page


def test_two_hospitals_in_one_manifest_may_each_have_a_patient_1(manifest, report):
    rows = [(1, "0;north", 0.7), (1, "1;south", 0.2), (1.0, "4;north", 0.9), (1, "5;south", 0.1)]
    page, shown = report(manifest("day;source", *rows))
    assert shown == [["Day 0 · 70%", "Day 4 · 90%"], ["Day 1 · 20%", "Day 5 · 10%"]]
    assert "kept apart, as their sources differ: 1." in page


@pytest.mark.parametrize(
    "dates",
    [
        ("2021-03-14", "2021-03-04"),
        ("20210314", "20210304"),
        ("2021/3/14 13:00", "2021-03-04T13:00:00+01:00"),
        ("14.03.21", "04.03.21"),
        ("04.01.00", "25.12.99"),
        ("14/03/2021", "04/03/2021"),
        ("3/14/2021 1:00 PM", "3/4/2021 13:00"),
    ],
)
def test_dates_read_the_same_however_they_are_written(manifest, report, dates):
    _, shown = report(manifest("Study Date", ("a", dates[0], 0.9), ("a", dates[1], 0.7)))
    assert shown == [["Day 0 · 70%", "Day 10 · 90%"]]


def test_ambiguous_dates_are_not_guessed(manifest, report):
    page, shown = report(
        manifest("date", ("a", "03/04/2021", 0.9), ("a", "04/03/2021", 0.7), ("a", "May", 0.7))
    )
    assert shown == [] and "Left out: 3 films" in page


def test_a_short_year_that_may_come_first_is_not_taken_for_the_day():
    assert parse_dates(["21/03/04", "21/04/02"]) == [None, None]
    assert parse_dates(["14/03/21", "02/04/21"]) == [datetime(2021, 3, 14), datetime(2021, 4, 2)]


def test_a_database_s_empty_date_is_no_date():
    assert parse_dates(["2021-03-04T10:00-05:00", "0001-01-01T00:00:00Z"]) == [datetime(2021, 3, 4, 10), None]


def test_times_in_several_zones_keep_their_order():
    before, after = parse_dates(["2021-10-31T02:40+02:00", "2021-10-31T02:10+01:00"])
    assert (after - before).total_seconds() == 1800


def test_dicom_films_join_by_patient_id_and_are_ordered_by_acquisition(tmp_path, report):
    def save(name, share, **attributes):
        pixels = np.full((80, 80), round(250 * share), np.uint8)
        pixels[0, :2] = 0, 250
        return save_dicom(
            tmp_path / name, pixels, **{"PatientID": "MRN-7", "StudyDate": "20210301"} | attributes
        )

    page, shown = report(
        save("a", 0.9, AcquisitionDateTime="20210304200000+0100"),
        save("b", 0.7, StudyTime="080000"),
        save("c", 0.8, AcquisitionDate="20210302", AcquisitionTime="0800"),
        save("d", 0.8, IssuerOfPatientID="elsewhere"),
        save("other", 0.2, PatientSex="F", PatientName="Someone^Else"),
        save("e", 0.8, PatientID="Anonymous"),
        save("f", 0.8, PatientID="Anonymous", StudyDate="20210309"),
        save("g", 0.8, PatientID="same time"),
        save("h", 0.8, PatientID="same time"),
    )
    assert shown == [["Day 0 · 70%", "Day 1 · 80%", "Day 3 · 90%"]]
    assert "MRN" not in page and "Phantom^" not in page


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ({"StudyDate": "2021.03.04", "StudyTime": "15:30:00"}, datetime(2021, 3, 4, 15, 30)),
        ({"StudyDate": "2021-03-04"}, datetime(2021, 3, 4)),
        ({"StudyDate": "20210304", "StudyTime": "250000"}, datetime(2021, 3, 4)),
        ({"AcquisitionDateTime": "2021", "StudyDate": "20210304"}, datetime(2021, 3, 4)),
        ({"ContentDate": "20210304", "StudyDate": "20210304", "StudyTime": "15"}, datetime(2021, 3, 4, 15)),
        ({"ContentDate": "20210305", "StudyDate": "20210304", "StudyTime": "23"}, datetime(2021, 3, 5)),
        ({"AcquisitionDateTime": "20210304153000.5-0500"}, datetime(2021, 3, 4, 15, 30, 0, 500_000)),
        ({"AcquisitionDateTime": "20210304+0100"}, datetime(2021, 3, 4)),
        ({"StudyDate": "2021", "StudyTime": "101500"}, None),
        (
            {"AcquisitionDate": "202103", "AcquisitionTime": "1530", "StudyDate": "20210304"},
            datetime(2021, 3, 4),
        ),
        ({"AcquisitionDate": "00000000", "StudyDate": "202103"}, None),
    ],
)
def test_a_header_gives_the_day_that_it_states_and_no_other(header, expected):
    (dataset := Dataset()).update(header)
    assert taken_at(dataset) == expected


@pytest.mark.parametrize("word", ["unknown", "Anonymous", "REMOVED", "ANONYMIZED_ID", "no id", "XXXX"])
def test_a_word_for_no_id_joins_no_films_and_a_manifest_may_count_from_0(manifest, report, word):
    _, shown = report(manifest("day", (word, 1, 0.7), (word, 2, 0.9), (0, 3, 0.7), (0, 4, 0.9)))
    assert shown == [["Day 3 · 70%", "Day 4 · 90%"]]


def test_an_unread_film_makes_no_trend_and_does_not_lower_its_patient(manifest, report):
    mild, grave = [("a", 0, 0.3), ("a", 1, 0.2)], [("b", 0, 0.7), ("b", 1, 0.9), ("b", 2, 0)]
    _, shown = report(manifest("day", *mild, *grave, ("c", 0, 0.9), ("c", 0.001, 0)))
    assert shown == [["Day 0 · 70%", "Day 1 · 90%", "Day 2"], ["Day 0 · 30%", "Day 1 · 20%"]]


def test_past_the_limits_the_most_urgent_patients_keep_their_latest_films(manifest, report, monkeypatch):
    monkeypatch.setattr(patients, "MAX_PATIENTS", 1)
    monkeypatch.setattr(patients, "MAX_FILMS", 2)
    rows = [("a", 0, 0.9), ("a", 1, 0.2), ("b", 0, 0.2), ("b", 1, 0.3), ("b", 2, 0.8)]
    page, shown = report(manifest("day", *rows))
    assert shown == [["Day 1 · 30%", "Day 2 · 80%"]] and "the first 1 of 2" in page
