from datetime import date

import openpyxl
import pytest

from hilum.errors import HilumError
from hilum.workflows.pull import Pacs, Selection
from hilum.workflows.pull.chest import may_be_chest
from hilum.workflows.pull.selection import parse_dates


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("20240101-20240331", "2024-01-01", "2024-03-31"),
        ("2024-01-01..2024-03-31", "2024-01-01", "2024-03-31"),
        (" 2024-01-01 - 2024-02 ", "2024-01-01", "2024-02-29"),
        ("2024-01-01-2024-01-02", "2024-01-01", "2024-01-02"),
        ("2023-2024", "2023-01-01", "2024-12-31"),
        ("202402", "2024-02-01", "2024-02-29"),
        ("20240305", "2024-03-05", "2024-03-05"),
    ],
)
def test_dates_as_people_write_them(text, first, last):
    assert [date.fromordinal(each).isoformat() for each in parse_dates(text)] == [first, last]


@pytest.mark.parametrize("text", ["", "01/02/2024", "01022024", "20240230", "2024-2023", "2024-13", "2024*"])
def test_other_dates_are_refused(text):
    with pytest.raises(HilumError, match="`dates`"):
        parse_dates(text)


@pytest.mark.parametrize(
    ("part", "series", "study", "wanted"),
    [
        ("CHEST", "", "Hand", True),
        ("ABDOMEN", "", "Chest and abdomen", False),
        ("TSPINE", "", "", False),
        ("TSPINE", "Chest PA", "", True),
        ("", "PA", "RX TÓRAX", True),
        ("", "Abdomen supine", "Chest and abdomen", False),
        ("", "", "XR_THORACIC_SPINE", False),
        ("UNKNOWN", "AP supine portable", "", True),
        ("", "", "", True),
    ],
)
def test_the_first_attribute_that_names_a_body_part_decides(part, series, study, wanted):
    assert (
        may_be_chest({"BodyPartExamined": part, "SeriesDescription": series, "StudyDescription": study})
        == wanted
    )


def asked(table):
    return [(*each.query.keys[0], each.rows) for each in Selection(table=table).requests()]


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    table = tmp_path / "labels.csv"
    lines = [
        "Ward 7;;",
        "MRN;Accession No.;Effusion",
        "P1; 00123 ;1",
        "P2;;0",
        ";N/A;1",
        "P1;00123;0",
        "P3;77.0;1",
    ]
    table.write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert asked(table) == [
        ("AccessionNumber", "00123", (3, 6)),
        ("PatientID", "P2", (4,)),
        ("AccessionNumber", "77", (7,)),
    ]

    book = openpyxl.Workbook()
    for row in (["StudyInstanceUID", "PatientID"], ["1.2.0", "P1"], [None, 4711]):
        book.active.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert asked(tmp_path / "labels.xlsx") == [
        ("StudyInstanceUID", "1.2.0", (2,)),
        ("PatientID", "4711", (3,)),
    ]


def test_an_accession_number_that_two_patients_have_had_means_the_rows_patient(tmp_path):
    (tmp_path / "list.csv").write_text("accession,patient\nA1,P2\nA2,case 7")
    own, unknown = Selection(table=tmp_path / "list.csv").requests()
    held = [
        {"StudyInstanceUID": f"1.{number}", "AccessionNumber": accession, "PatientID": patient}
        for number, (accession, patient) in enumerate(
            [("A1", "P1"), ("A1", "P2"), ("A2", "P3"), ("A11", "P2")]
        )
    ]
    assert (own.chosen(held), unknown.chosen(held)) == ([held[1]], [held[2]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [("A1\nA2", "needs a header row"), ("accession\n1.23457E+11", "rounded"), ("accession\n", "no study")],
)
def test_a_table_that_cannot_be_used_says_why(tmp_path, text, cause):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(HilumError, match=cause):
        asked(tmp_path / "list.csv")


@pytest.mark.parametrize(
    ("address", "options", "cause"),
    [
        ("127.0.0.1:104", {}, "AET@HOST:PORT"),
        ("https://me:hunter2@127.0.0.1/dicom-web", {}, "without a user name"),
        ("https://127.0.0.1/dicom-web?token=hunter2", {}, "a query"),
        ("http://pacs.invalid/dicom-web", {}, "unencrypted"),
        ("http://127.0.0.1/dicom-web", {"tls": True}, "https://"),
        ("https://127.0.0.1/dicom-web", {"move": 11113}, "for a DICOM node"),
        ("PACS@127.0.0.1:104", {"move": 11113, "tls": True}, "tls_cert"),
        ("PACS@127.0.0.1:104", {"rate": 0}, "more than 0"),
    ],
)
def test_a_mistaken_address_is_refused_before_any_call_and_no_secret_is_quoted(
    monkeypatch, address, options, cause
):
    monkeypatch.setenv("HILUM_DICOMWEB_TOKEN", "hunter2")
    with pytest.raises(HilumError, match=cause) as raised:
        Pacs(address, **options)
    assert "hunter2" not in str(raised.value)
