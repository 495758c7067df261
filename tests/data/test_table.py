import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.data import write_table
from hilum.data.table import read_table
from hilum.errors import HilumError

CELLS = st.text("=+-@' \t\r\n,;\"a1é", max_size=6).map(str.strip)


@given(st.lists(CELLS, min_size=1, max_size=5))
def test_any_text_comes_back_and_none_is_a_formula(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    write_table(path, ["file", "note"], [["x", cell] for cell in cells])
    assert [note for _, note in read_table(path, ["file"]).rows] == cells
    with path.open(newline="", encoding="utf-8") as file:
        for _, note in csv.reader(file):
            assert not note.startswith(("=", "+", "@", "-")) or note[1:].isdigit()


def test_numbers_stay_numbers_and_none_is_blank(tmp_path):
    write_table(tmp_path / "t.csv", ["a", "b", "c", "d"], [{"a": -2.5, "b": "-3", "d": "\t=1+1"}])
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == "-2.5,-3,,'\t=1+1"


def test_a_failed_write_leaves_the_old_file_whole(text_file):
    path = text_file("t.csv", "old")

    def rows():
        yield ["new"]
        raise OSError("no space left")

    with pytest.raises(OSError, match="no space"):
        write_table(path, ["file"], rows())
    assert path.read_text() == "old\n"
    assert list(path.parent.iterdir()) == [path]


def test_a_csv_is_not_written_under_a_workbook_s_name(text_file):
    path = text_file("ward.XLSX", "a workbook")
    with pytest.raises(HilumError, match="written as CSV"):
        write_table(path, ["file"], [["a.png"]])
    assert path.read_text() == "a workbook\n"
