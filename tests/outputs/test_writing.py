"""The rule for users' files, at the mechanism that every command uses."""

import errno
import os
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.errors import DiskFullError, HilumError
from hilum.outputs import output_file, output_folder, record


def run(folder, files, command="split", claimed=None, **options):
    with output_folder(folder, command, files if claimed is None else claimed, **options) as outputs:
        for name, text in files.items():
            with outputs.writing(name) as path:
                path.write_text(text)
    return outputs


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".record")
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def in_child(work):
    """Run `work` in a forked process that it is expected to kill."""
    if not (child := os.fork()):
        try:
            work()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_rerun_replaces_its_results_and_removes_those_that_it_no_longer_writes(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    run(tmp_path, {"fold1/films.csv": "1", "fold2/films.csv": "2"})
    (note,) = run(tmp_path, {"fold1/films.csv": "new"}).notes
    assert note.startswith("Removed") and "fold2/ (1 file)" in note
    assert contents(tmp_path) == {"fold1/films.csv": "new", "notes.txt": "mine"}
    assert not (tmp_path / "fold2").exists()


def test_a_file_of_the_users_or_of_another_command_stops_the_run_before_its_work(tmp_path):
    (tmp_path / "a.csv").write_text("mine")
    run(tmp_path, {"b.csv": "imported"}, "import")
    with (
        pytest.raises(HilumError, match=r"a\.csv is in the way.*b\.csv is in the way.*`overwrite`"),
        output_folder(tmp_path, "split", ["a.csv", "b.csv"]),
    ):
        pytest.fail("the work began")
    run(tmp_path, {"a.csv": "new"}, overwrite=True)
    assert contents(tmp_path) == {"a.csv": "new", "b.csv": "imported"}


@pytest.mark.parametrize("step", [0, 10**12])
def test_an_edit_is_seen_although_it_keeps_the_size_and_the_date(tmp_path, monkeypatch, step):
    monkeypatch.setattr(record, "_CLOCK_STEP_NS", step)
    run(tmp_path, {"a.csv": "0"})
    path = tmp_path / "a.csv"
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("1")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(HilumError, match="has been changed since"):
        run(tmp_path, {"a.csv": "0"})


def test_an_edit_during_the_run_is_not_lost(tmp_path):
    run(tmp_path, {"a.csv": "old"})
    with (
        pytest.raises(HilumError, match="has been changed"),
        output_folder(tmp_path, "split", ["a.csv"]) as outputs,
        outputs.writing("a.csv") as path,
    ):
        path.write_text("new")
        (tmp_path / "a.csv").write_text("edited")
    assert contents(tmp_path) == {"a.csv": "edited"}


def test_a_stale_file_that_was_edited_is_removed_only_if_claimed_and_overwritten(tmp_path):
    run(tmp_path, {"a": "1", "b": "2"})
    (tmp_path / "b").write_text("edited")
    assert run(tmp_path, {"a": "1"}, overwrite=True).notes[0].endswith(": b.")
    assert contents(tmp_path) == {"a": "1", "b": "edited"}
    run(tmp_path, {"a": "1"}, claimed=["a", "b"], overwrite=True)
    assert contents(tmp_path) == {"a": "1"}


def test_an_input_is_neither_replaced_nor_removed_under_any_name(tmp_path):
    out, link = tmp_path / "out", tmp_path / "link.csv"
    run(out, {"a.csv": "1"})
    link.symlink_to(out / "a.csv")
    with pytest.raises(HilumError, match="is an input"):
        run(out, {"a.csv": "2"}, inputs=[None, link], overwrite=True)
    run(out, {"b.csv": "2"}, inputs=[link], overwrite=True)
    assert contents(out) == {"a.csv": "1", "b.csv": "2"}


def test_a_file_updated_in_place_is_the_users(tmp_path):
    path = tmp_path / "films.csv"
    with output_file(path, "split") as outputs, outputs.writing(path.name) as new:
        new.write_text("split")
    with (
        output_file(path, "split", inputs=[path], in_place=True) as outputs,
        outputs.updating(path.name) as new,
    ):
        new.write_text("split")
    with pytest.raises(HilumError, match="in the way"), output_file(path, "split"):
        pass


def test_cumulative_runs_and_kept_files_stay(tmp_path):
    run(tmp_path, {"a": "1"})
    run(tmp_path, {"b": "2"}, cumulative=True)
    with output_folder(tmp_path, "split") as outputs:
        assert outputs.earlier() == ["a", "b"]
        outputs.keep(["a"])
    assert contents(tmp_path) == {"a": "1"}


def test_a_new_file_is_not_removed_under_an_old_name_that_differs_only_in_case(tmp_path):
    run(tmp_path, {"A": "1"})
    with output_folder(tmp_path, "split") as outputs:
        with outputs.writing("a") as path:
            path.write_text("1")
        (tmp_path / "A").unlink()
        (tmp_path / "A").symlink_to("a")  # as such a disk shows it
    assert (tmp_path / "A").exists()


def test_a_copied_folder_is_still_known(tmp_path):
    run(tmp_path / "a", {"x": "1", "y": "2"})
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copy)
    run(tmp_path / "b", {"x": "3"})
    assert contents(tmp_path / "b") == {"x": "3"}


def test_a_large_folder_is_checked_without_reading_it(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "_CLOCK_STEP_NS", -(10**12))
    names = [f"masks/{number}.png" for number in range(200)]

    with output_folder(tmp_path, "read") as outputs, ThreadPoolExecutor(4) as pool:

        def write(name):
            with outputs.writing(name) as path:
                path.write_text(name)

        list(pool.map(write, names))
    monkeypatch.setattr(record, "_digest", lambda path: pytest.fail(f"{path} was read"))
    with output_folder(tmp_path, "read", names):
        pass
    assert not list(tmp_path.iterdir())


def test_a_second_run_into_one_place_is_refused_but_not_one_beside_it(tmp_path):
    with output_folder(tmp_path, "train"), output_file(tmp_path / "a.csv", "import"):
        with pytest.raises(HilumError, match="another run is writing"):
            run(tmp_path, {"x": "1"})
        with pytest.raises(HilumError, match="another run"), output_file(tmp_path / "a.csv", "split"):
            pass
        with output_file(tmp_path / "b.csv", "import"):
            pass
    run(tmp_path, {"x": "1"})


@pytest.mark.parametrize("moved", [False, True])
def test_after_a_kill_the_same_run_succeeds_and_leaves_nothing_behind(tmp_path, moved):
    run(tmp_path, {"a": "old", "b": "old", "stale": "old"})

    def killed():
        replace = Path.replace
        Path.replace = lambda *paths: (moved and replace(*paths), die())
        with output_folder(tmp_path, "split") as outputs, outputs.writing("a") as path:
            (outputs.staging / "half").write_text("half")
            path.write_text("new")

    in_child(killed)
    with next(tmp_path.glob("*.record")).open("a") as lines:
        lines.write('\n["b", 3, "cut sho')
    run(tmp_path, {"a": "newer", "b": "newer"})
    assert contents(tmp_path) == {"a": "newer", "b": "newer"}


def test_a_worker_that_outlives_a_killed_run_does_not_keep_the_lock(tmp_path):
    (started, tell), (wait, release) = os.pipe(), os.pipe()

    def killed():
        with output_folder(tmp_path, "train"):
            if not os.fork():
                os.write(tell, b".")
                os.read(wait, 1)
                os._exit(0)
            os.read(started, 1)
            die()

    in_child(killed)
    try:
        run(tmp_path, {"a": "1"})
    finally:
        os.write(release, b".")
        for descriptor in (started, tell, wait, release):
            os.close(descriptor)


def test_a_failed_run_removes_nothing_and_leaves_no_new_folder(tmp_path):
    run(tmp_path, {"a": "1"})
    for folder in (tmp_path, tmp_path / "new" / "deeper"):
        with pytest.raises(KeyboardInterrupt), output_folder(folder, "split"):
            raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "1"}
    assert not (tmp_path / "new").exists()


def test_a_folder_where_a_file_goes_and_a_file_where_a_folder_goes_are_refused(tmp_path):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "folder").mkdir()
    for out, name in [("file", "a"), ("file/deeper", "a"), (".", "file/a"), (".", "folder")]:
        with pytest.raises(HilumError, match=r"is a (file|folder), where"):
            run(tmp_path / out, {name: "new"}, overwrite=True)


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)),
        OSError(f"With tag (7FE0,0010) got exception: [Errno 122] {os.strerror(errno.EDQUOT)}"),
        sqlite3.OperationalError("database or disk is full"),
    ],
)
def test_a_full_disk_is_named_whichever_library_met_it(tmp_path, error):
    with pytest.raises(DiskFullError, match="the disk is full") as caught, output_folder(tmp_path, "read"):
        raise RuntimeError("could not write") from error
    assert str(tmp_path) in str(caught.value)


@given(st.lists(st.tuples(st.booleans(), st.sets(st.sampled_from(["a", "b", "c/d", "c/é\n"]))), max_size=6))
def test_whatever_the_order_of_runs_and_edits_no_edit_is_lost_and_nothing_is_stale(tmp_path_factory, steps):
    folder, edits, results = tmp_path_factory.mktemp("out"), {}, {}
    (folder / "c").mkdir()
    for number, (by_user, names) in enumerate(steps):
        files = dict.fromkeys(names, str(number))
        if by_user:
            for name, text in files.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_text(text)
            edits |= files
        elif names & edits.keys():
            with pytest.raises(HilumError):
                run(folder, files)
        else:
            run(folder, files)
            results = files
        assert contents(folder) == results | edits
