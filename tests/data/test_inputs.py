import os
import subprocess
import sys
from pathlib import Path

import pytest
from read_phantoms import save_film

from hilum.data.inputs import gather_inputs
from hilum.errors import HilumError
from hilum.film.names import short_name


@pytest.fixture(autouse=True)
def ward(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.png", "deep/b", "mask.png"):
        save_film(Path("ward", name))
    Path("ward/DICOMDIR").write_bytes(bytes(128) + b"DICM")
    Path("ward/films.csv").write_text(
        "file,split,lung_mask,heart_mask\na.png,train,mask.png,heart.png\n"
        "deep/b,test,,\ndeep/b,test,,\ngone.png,test,,\n"
    )


def sources(*paths, **options):
    return [film.source for film in gather_inputs(paths, **options).films]


def test_a_folder_is_searched_in_depth_and_its_strays_counted():
    assert sources("ward") == ["ward/a.png", "ward/deep/b", "ward/mask.png"]
    assert gather_inputs(["ward"]).strays == 2


def test_a_film_that_is_named_twice_comes_once():
    assert sources("ward/deep/b", Path("ward/deep").absolute(), "ward/deep/../deep/b") == ["ward/deep/b"]


def test_a_manifest_gives_its_films_as_written_even_if_missing():
    assert sources("ward/films.csv") == ["a.png", "deep/b", "gone.png"]
    assert sources("ward/films.csv", split="test") == ["deep/b", "gone.png"]


def test_two_manifests_films_of_one_name_are_told_apart():
    Path("films.csv").write_text("file\na.png\n")
    assert sources("ward/films.csv", "films.csv") == ["ward/a.png", "deep/b", "gone.png", "a.png"]


def test_paths_that_climb_out_of_two_linked_folders_are_two_films():
    for site in ("north", "south"):
        save_film(Path(site, "a.png"))
        Path(site, "lists").mkdir()
        Path(site, "lists/films.csv").write_text("file\n../a.png\n")
        Path(site[0]).symlink_to(Path(site, "lists"))
    assert sources("n/films.csv", "s/films.csv", "s/films.csv") == ["n/../a.png", "s/../a.png"]


def test_every_file_of_a_manifest_is_an_input():
    inputs = gather_inputs(["ward/films.csv"], split="test")
    named = {Path(path).resolve() for path in inputs.paths()}
    wanted = ("films.csv", "a.png", "mask.png", "deep/b", "gone.png", "heart.png")
    assert named == {Path("ward", name).resolve() for name in wanted}


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["ward"], ["a.png", "deep/b", "mask.png"]),
        (["ward/deep/b"], ["b"]),
        (["ward/deep/b", "ward/a.png"], ["deep/b", "a.png"]),
        (["ward/deep", "north/site"], ["deep/b", "site/a.png"]),
        (["south/site", "north/site"], ["south/site/a.png", "north/site/a.png"]),
        (["ward/films.csv"], ["a.png", "deep/b", "gone.png"]),
        (["absolute.csv"], ["a.png", "deep/b"]),
    ],
)
@pytest.mark.parametrize("spell", [Path, os.path.abspath])
def test_films_are_named_from_the_folder_that_was_read_and_no_two_alike(paths, names, spell):
    save_film(Path("north/site/a.png")), save_film(Path("south/site/a.png"))
    Path("absolute.csv").write_text(f"file\n{Path.cwd()}/ward/a.png\n{Path.cwd()}/ward/deep/b\n")
    inputs = gather_inputs(map(spell, paths))
    assert [short_name(film.source, inputs.roots) for film in inputs.films] == names


@pytest.mark.parametrize(
    ("path", "split", "message"),
    [
        ("wrad", None, "wrad: no such file"),
        ("empty", None, "no films"),
        ("ward", "test", "not a manifest"),
        ("ward/films.csv", "val", "test, train"),
    ],
)
def test_wrong_usage_names_its_cause(path, split, message):
    Path("empty").mkdir()
    with pytest.raises(HilumError, match=message):
        gather_inputs([path], split=split)


def test_reading_films_imports_nothing_for_workbooks_or_reports(tmp_path):
    (tmp_path / "a.png").touch()
    program = (
        "import sys, hilum.workflows.read.batch as batch; batch.gather_inputs(sys.argv[1:]);"
        "assert not {'jinja2', 'openpyxl', 'pandas', 'highdicom'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path, tmp_path / "a.png"], check=True)
