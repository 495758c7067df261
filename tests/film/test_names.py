import os
import unicodedata
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from hilum.film.names import output_names, printable


def names(*films):
    return list(output_names(map(Path, films)))


def test_films_of_one_name_are_numbered():
    assert names("a/x.png", "b/x.png", "x.dcm", "X.png", "x-2.png") == ["x", "x-2", "x-3", "X-4", "x-2-2"]


def test_a_uid_keeps_its_last_part():
    assert names("1.2.840.1", "1.2.840.2", "1.2.840.3.dcm") == ["1.2.840.1", "1.2.840.2", "1.2.840.3"]


def test_a_name_that_is_not_free_is_passed_over():
    assert list(output_names([Path("x.png")], lambda name: name not in {"x", "x-2"})) == ["x-3"]


@given(
    st.lists(st.text("xXéÉe\u0301ß.-2 :\\胸\udce9", min_size=1).map(lambda s: s * len(s) ** 2), max_size=12)
)
def test_names_fit_any_disk_and_differ_on_any_disk(stems):
    found = names(*(f"{stem}.png" for stem in stems * 2))
    assert len({unicodedata.normalize("NFD", name).casefold() for name in found}) == 2 * len(stems)
    for name in found:
        assert 0 < len(name.encode()) < 200
        assert not name.startswith(".")
        assert not set(name) & set(":\\/ ")


def test_an_undecodable_path_is_spelt_out():
    assert printable(os.fsdecode(b"caf\xe9.png")) == "caf\\xe9.png"
    assert printable("café.png") == "café.png"
