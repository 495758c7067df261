import openpyxl
import pytest

from hilum import HilumError
from hilum.ct import Pair, Scan, read_pairs, read_scans

SAVED = {
    "clean": "ct,film,mask,series,hours_apart,patient,triage\nct,a/é.dcm,m.nii,2,1.5,007,covid\n",
    "German Excel": "\ufeffPairs;;\r\n;;\r\nCT;Film;Mask;Series;Hours apart;Patient ID;Triage;Lungs;\r\n"
    "ct;a\\é.dcm; m.nii ;2,0;-1,5;007;COVID-19;NA;\r\n;;;\r\n",
}


@pytest.fixture
def folder(tmp_path):
    for name in ("ct", "a"):
        (tmp_path / name).mkdir()
    for name in ("a/é.dcm", "m.nii"):
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize("name", [*SAVED, "workbook"])
def test_pairs_read_the_same_however_they_were_saved(folder, name):
    path = folder / ("pairs.csv" if name in SAVED else "pairs.xlsx")
    if name in SAVED:
        path.write_bytes(SAVED[name].encode())
    else:
        book = openpyxl.Workbook()
        book.active.append(SAVED["clean"].splitlines()[0].split(","))
        book.active.append(["ct", "a/é.dcm", "m.nii", 2, 1.5, "007", "covid"])
        book.save(path)
    (pair,) = read_pairs(path, [3], [1])
    scan = Scan(folder / "ct", folder / "m.nii", mask_labels=[3], series=2, patient="007")
    assert pair == Pair(scan, folder / "a/é.dcm", 1.5)
    assert pair.scan.cells == {"triage": "covid"}


def test_all_problems_come_at_once_with_their_rows(folder):
    (folder / "pairs.csv").write_text("ct,film,mask,hours_apart\nct,,m.nii,2 days\nct,b.dcm,m.nii,\n")
    with pytest.raises(HilumError) as refusal:
        read_pairs(folder / "pairs.csv")
    places = [(problem.row, problem.column) for problem in refusal.value.problems]
    assert places == [(2, "film"), (2, "hours_apart"), (3, "film")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ct\n", "no rows"),
        ("scan\nm.nii\n", "no header row with 'ct'"),
        ("ct,Lung Mask\nct,m.nii\n", "for films"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(folder, text, cause):
    (folder / "cts.csv").write_text(text)
    with pytest.raises(HilumError, match=cause):
        read_scans(folder / "cts.csv")


def test_a_path_is_found_whether_its_accents_are_joined_or_apart(folder):
    (folder / "a").rename(folder / "u\u0308")
    (folder / "pairs.csv").write_text("ct,film,mask\nct,\u00fc/e\u0301.dcm,m.nii\n", "utf-8")
    (pair,) = read_pairs(folder / "pairs.csv")
    assert pair.film.samefile(folder / "u\u0308/\u00e9.dcm")
