from io import BytesIO

import pydicom
import pytest
from read_phantoms import PhantomReader, save_film

from hilum.film.provenance import DICOM_KINDS
from hilum.parallel.processes import Lost
from hilum.workflows.worker import Task, Worker, WorkerPool


def keep(task, result):
    return result


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def task(tmp_path):
    return Task(path=save_film(tmp_path / "a.png"), source="film 1", dicom=DICOM_KINDS)


def report_text(result):
    report = pydicom.dcmread(BytesIO(result.dicom["report"]))
    return " ".join(each.value for each in report.iterall() if each.VR == "UT")


def test_an_unforeseen_error_is_reported_by_its_type_alone(task, monkeypatch):
    monkeypatch.setattr(PhantomReader, "read", raising(KeyError("Secret^Name")))
    result = Worker(PhantomReader, keep)(task)
    assert (result.reading.status, result.reading.source) == ("error", "film 1")
    for text in (result.reading.reason, report_text(result)):
        assert "KeyError" in text and "Secret" not in text


def test_a_fatal_error_is_not_blamed_on_the_film(task, monkeypatch):
    monkeypatch.setattr(PhantomReader, "read", raising(OSError("no room")))
    with pytest.raises(OSError, match="no room"):
        Worker(PhantomReader, keep, fatal=(OSError,))(task)


def test_a_reading_outlives_its_dicom_results_and_the_report_says_so(task, monkeypatch):
    monkeypatch.setattr("hilum.report.dicom.results.segmentation", raising(ValueError()))
    result = Worker(PhantomReader, keep)(task)
    assert (result.reading.priority, list(result.dicom)) == ("urgent", ["report"])
    assert "no DICOM results" in result.dicom_error and result.dicom_error in report_text(result)


def test_a_film_that_ends_its_process_still_gets_a_report(task, monkeypatch, same_process):
    monkeypatch.setattr(PhantomReader, "read", raising(Lost("its process crashed")))
    with WorkerPool(PhantomReader, keep, 60, fatal=(Lost,)) as pool:
        result = pool(task)
    assert result.reading.reason == "the file could not be read: its process crashed"
    assert "its process crashed" in report_text(result)
