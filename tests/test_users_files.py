"""The rule for users' files holds for every command. Training and pulling have their own tests of it."""

import errno
import os
from pathlib import Path

import pytest
from command_examples import EXAMPLES, write_inputs

from hilum.outputs import output_file, output_folder

# Rows are added to these, so an edit is kept and is no reason to stop.
ADDED_TO = {"ct transfer"}

pytestmark = pytest.mark.usefixtures("same_process")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("examples") / "in")


@pytest.fixture
def run(inputs, hilum_command, tmp_path, monkeypatch):
    (tmp_path / "in").symlink_to(inputs)
    monkeypatch.chdir(tmp_path)
    return lambda command, *more: hilum_command(*command.split(), *more)


def files():
    return {path.as_posix(): path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def results():
    return {name for name in files() if not name.endswith(".record")}


def assert_refused(run, command, cause):
    before = files()
    result = run(command)
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    assert files() == before
    return result.stderr


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_command_replaces_only_its_own_unedited_files(run, name):
    command, written, status = EXAMPLES[name]
    for path in map(Path, written):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("file,patient\nmine.png,1\n")
        assert "--overwrite" in assert_refused(run, command, f"{path} is in the way")
        path.rename("mine")
    Path("mine").rename(written[0])

    assert run(command, "--overwrite").returncode == status
    first = results()
    assert first >= set(written) and b"mine.png" not in files()[written[0]]
    assert not any(Path(each).name.startswith(".") for each in first)
    assert run(command).returncode == status
    assert results() == first

    for path in () if name in ADDED_TO else map(Path, written):
        unedited = path.read_bytes()
        path.write_bytes(unedited + b"\n")
        assert_refused(run, command, f"{path} has been changed")
        path.write_bytes(unedited)


def test_read_gives_a_mask_another_name_rather_than_lose_an_edited_one(run):
    run(EXAMPLES["read"].command)
    with Path("out/masks/1.lungs.png").open("ab") as mask:
        mask.write(b"edited")
    assert run(EXAMPLES["read"].command).returncode == 0
    assert files()["out/masks/1.lungs.png"].endswith(b"edited")
    assert b"masks/1-2.lungs.png" in files()["out/readings.jsonl"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_command_does_not_write_where_another_run_is_writing(run, name):
    command, written, _ = EXAMPLES[name]
    with output_folder("out", "another"), output_file(written[0], "another"):
        assert_refused(run, command, "another run is writing")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            "data split in/site/films.csv --no-copies --folds 5",
            "data split in/site/films.csv --no-copies --folds 3",
        ),
        ("data audit in/films.csv --sample 0", "data audit in/site/films.csv --sample 0"),
        ("data export in/site/films.csv --png", "data export in/films.csv --png"),
        (
            "read in/films/0.png in/films/1.png --model in/model --format png,csv",
            "read in/films/1.png --model in/model",
        ),
    ],
    ids=lambda command: command.split(" in/")[0],
)
def test_a_second_run_leaves_what_it_would_leave_in_an_empty_folder(run, first, second):
    assert run(second, "--out", "out").returncode == 0
    alone = results()
    Path("out").rename("alone")
    run(first, "--out", "out")
    assert results() - alone
    assert run(second, "--out", "out").returncode == 0
    assert results() == alone


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_command_names_a_full_disk(run, name, monkeypatch):
    def no_room(*paths):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "replace", no_room)
    result = run(EXAMPLES[name].command)
    assert (result.returncode, "the disk is full" in result.stderr) == (2, True), result.stderr
