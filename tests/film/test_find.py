import os
from pathlib import Path

import pytest
from film.phantoms import assert_is_phantom, levels, phantom, save_dicom
from pydicom import uid

from hilum.film import FilmError, find_films, load, save_image


def found(folder):
    return [[path.relative_to(folder).as_posix() for path in paths] for paths in find_films(folder)]


def test_films_are_told_from_strays(tmp_path):
    save_image(tmp_path / "ward/bed/no suffix", phantom())
    save_image(tmp_path / ".ipynb_checkpoints/copy.png", phantom())
    save_dicom(tmp_path / "1.2.840.77", levels(8))
    save_dicom(tmp_path / "report.dcm", levels(8), SOPClassUID=uid.EnhancedSRStorage)
    save_dicom(tmp_path / "state.dcm", levels(8), SOPClassUID=uid.GrayscaleSoftcopyPresentationStateStorage)
    save_dicom(tmp_path / "index", levels(8), SOPClassUID=uid.MediaStorageDirectoryStorage)
    (tmp_path / "._film.png").write_bytes(b"\x00\x05\x16\x07")
    (tmp_path / "notes.txt").write_text("notes")
    for name in ("empty.DCM", ".DS_Store", "DICOMDIR"):
        (tmp_path / name).touch()
    os.mkfifo(tmp_path / "pipe.png")
    (tmp_path / "broken.png").symlink_to("nowhere")
    films, strays = found(tmp_path)
    assert films == ["1.2.840.77", "broken.png", "empty.DCM", "ward/bed/no suffix"]
    assert set(strays) == {
        *("._film.png", ".DS_Store", ".ipynb_checkpoints", "DICOMDIR", "index"),
        *("notes.txt", "pipe.png", "report.dcm", "state.dcm"),
    }


def test_links_are_followed_once_and_never_upwards(tmp_path):
    for name in ("films/ward/a.png", "archive/b.png", "private/c.png"):
        save_image(tmp_path / name, phantom())
    for name, target in {
        "again": "ward",
        "old": "../archive",
        "up": "..",
        "ward/loop": "..",
        "me": "me",
    }.items():
        (tmp_path / "films" / name).symlink_to(target)
    assert found(tmp_path / "films") == [["old/b.png", "ward/a.png"], ["me"]]


def test_a_folder_that_cannot_be_listed_is_not_lost_silently(tmp_path, monkeypatch):
    def refuse(folder):
        raise PermissionError

    monkeypatch.setattr("os.listdir", refuse)
    assert find_films(tmp_path) == ([tmp_path], [])


@pytest.mark.parametrize(
    "name", ["胸部 é [1]*.png", os.fsdecode(b"\xff\xfe.dcm"), "x" * 255, "-.txt", ".film"]
)
@pytest.mark.parametrize("save", [save_dicom, lambda path, values: save_image(path, values / 255)])
def test_any_name_will_do(tmp_path, name, save):
    save(tmp_path / name, levels(8))
    assert found(tmp_path) == [[name], []]
    assert_is_phantom(load(tmp_path / name))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (Path.touch, "the file is empty"),
        (lambda path: path.write_text("<html>"), "not a DICOM, PNG, .* it is a web page"),
        (lambda path: None, "no such file"),
        (Path.mkdir, "is a directory"),
        (os.mkfifo, "pipe"),
    ],
)
def test_a_reason_is_plain_and_holds_no_path(tmp_path, make, reason):
    make(tmp_path / "surname.png")
    with pytest.raises(FilmError, match=reason) as caught:
        load(tmp_path / "surname.png")
    assert "surname" not in str(caught.value)
