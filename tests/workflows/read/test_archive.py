"""Long runs: kills, changes between attempts, files that crash their process, and many machines."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from drawn_models import write_chest_model
from loopback_cluster import wait_until
from mishaps import accident_prone_reader, is_running
from read_phantoms import PhantomReader, save_film

from hilum import HilumError, read_batch
from hilum.model.folder import CARD
from hilum.workflows.read import batch, resume

FORMATS = "png,html,csv,embedding,coco,siim"


@pytest.fixture(autouse=True)
def ward(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, probability in {"a": 0.9, "b": 0.8, "c": 0.1, "d": 0.7, "e": 0.2}.items():
        save_film(Path(f"ward/{name}.png"), probability)


@pytest.fixture
def films_read(monkeypatch, same_process):
    names = []

    class Counting(PhantomReader):
        def read(self, path, **known):
            names.append(path.stem)
            return super().read(path)

    monkeypatch.setattr(batch, "Reader", Counting)
    return names


@pytest.fixture
def archive(shared):
    """Real films, and a quick model in `mine`."""
    write_chest_model(Path("mine"))
    Path("archive").mkdir()
    for film in sorted((shared / "films/rsna").iterdir())[:3]:
        for copy in range(9):
            Path(f"archive/{copy:02}-{film.name}").symlink_to(film)
    Path("archive/zero.dcm").touch()


def contents(folder):
    paths = Path(folder).rglob("[!.]*")
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in paths}


def stop_after(films, *arguments, **options):
    def stop(stage, done, total):
        if (stage, done) == ("Reading", films):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        read_batch(*arguments, progress=stop, **options)


def test_a_kill_at_any_moment_loses_and_doubles_nothing(films_read):
    for name in "cde":
        Path(f"ward/{name}.png").unlink()
    save_film(Path("ward/a.png"), 0.1)
    read_batch("ward", "before", formats="csv,embedding")
    save_film(Path("ward/a.png"), 0.9)
    read_batch("ward", "whole", formats="csv,embedding")
    subprocess.run(
        [sys.executable, Path(__file__).parents[2] / "killed_run.py", "ward", "before"], check=True
    )
    before, whole, unread = contents("before"), contents("whole"), []
    for moment in range(len(list(Path().glob("killed-*")))):
        assert contents(f"resumed-{moment}") == whole
        left = {name: data for name, data in contents(f"killed-{moment}").items() if "unfinished" not in name}
        assert left in (before, whole) or "readings.jsonl" not in left, (
            "readings lie with another run's masks"
        )
        if left != whole:
            unread.append(len(Path(f"resumed-{moment}.log").read_text().split()))
    assert len(unread) > 15 and (unread[0], unread[-1]) == (2, 0)


def test_only_what_is_unread_or_has_changed_is_read(films_read):
    stop_after(4, "ward", "out", formats=FORMATS)
    times = Path("ward/a.png").stat()
    save_film(Path("ward/a.png"), 0.92)
    assert Path("ward/a.png").stat().st_size == times.st_size
    os.utime("ward/a.png", ns=(times.st_atime_ns, times.st_mtime_ns))
    Path("ward/b.png").unlink()
    save_film(Path("ward/0.png"))
    next(Path("out").glob("unfinished-*/masks/c.lungs.png")).write_bytes(b"")
    films_read.clear()
    run = read_batch("ward", "out", formats=FORMATS)
    assert sorted(films_read) == ["0", "a", "c", "e"]
    assert run.notes[-1] == "Went on from an unfinished run, which had read 1 film."
    read_batch("ward", "whole", formats=FORMATS)
    assert contents("out") == contents("whole")


def test_a_film_that_becomes_one_of_the_most_urgent_gets_its_picture(films_read, monkeypatch):
    monkeypatch.setattr(resume, "MAX_PICTURES", 1)
    stop_after(5, "ward", "out", formats="html")
    Path("ward/a.png").unlink()
    read_batch("ward", "out", formats="html")
    read_batch("ward", "whole", formats="html")
    assert contents("out") == contents("whole")
    assert Path("out/report.html").read_text().count('<img class="marked"') == 1


@pytest.mark.parametrize("change", ["name", "card", "min_score", "formats"])
def test_another_model_or_other_options_read_anew_and_spare_the_unfinished_run(
    films_read, monkeypatch, change
):
    stop_after(4, "ward", "out")
    if change in ("name", "card"):
        other = "phantom@111111" if change == "name" else PhantomReader.card.model_copy(update={"terms": ""})
        monkeypatch.setattr(PhantomReader, change, other)
    films_read.clear()
    run = read_batch(
        "ward", "out", **{"min_score": {"min_score": 0}, "formats": {"formats": "png"}}.get(change, {})
    )
    (unfinished,) = Path("out").glob("unfinished-*")
    assert len(films_read) == 5 and unfinished.name in run.notes[-1]


def test_an_error_is_tried_again_and_half_a_mask_is_no_film(films_read):
    Path("ward/0.png").touch()
    stop_after(6, "ward", "ward")
    next(Path("ward").glob("unfinished-*/masks")).joinpath("x.lungs.png").touch()
    films_read.clear()
    assert len(read_batch("ward", "ward")) == 6
    assert films_read == ["0"] and not Path("ward/masks/x.lungs.png").exists()


def test_a_second_run_of_the_same_command_is_refused_and_harms_nothing(films_read):
    def intrude(stage, done, total):
        if done == 3:
            with pytest.raises(HilumError, match="another run"):
                read_batch("ward", "out")

    assert len(list(read_batch("ward", "out", progress=intrude))) == 5


def test_a_damaged_journal_is_named(films_read):
    stop_after(2, "ward", "out")
    next(Path("out").glob("*/journal.sqlite")).write_bytes(b"rubbish" * 999)
    with pytest.raises(HilumError, match=r"Delete out.unfinished-\w+ to start anew"):
        read_batch("ward", "out")


def test_a_file_that_crashes_or_hangs_its_decoder_costs_only_its_own_line(monkeypatch):
    monkeypatch.setattr(batch, "Reader", accident_prone_reader)
    causes = {"greedy": "memory", "hang": "after 3 s", "killed": "memory", "segfault": "segmentation fault"}
    read_batch("ward", "whole", formats="embedding")
    for name in causes:
        save_film(Path(f"ward/c/{name}.png"))
    run = read_batch("ward", "out", formats="embedding", workers=2, timeout=3)
    for reading, cause in zip(run.with_status("error", 9), causes.values(), strict=True):
        assert cause in reading.reason
    sound = [line for line in Path("out/readings.jsonl").read_text().splitlines() if '"error"' not in line]
    assert sound == Path("whole/readings.jsonl").read_text().splitlines()
    assert contents("out/masks") == contents("whole/masks")


def test_the_command_goes_on_after_a_kill_and_leaves_no_process(archive, hilum_command):
    arguments = ["read", "archive", "--out", "out", "--workers", "1", "--model", "mine"]
    with psutil.Popen([sys.executable, "-m", "hilum", *arguments], stderr=subprocess.DEVNULL) as command:
        wait_until(lambda: any(path.stat().st_size for path in Path("out").glob("*/readings.jsonl")))
        workers = command.children()
        command.kill()
    wait_until(lambda: not any(is_running(worker.pid) for worker in workers))
    assert workers and "Went on from an unfinished run" in hilum_command(*arguments).stdout
    lines = list(map(json.loads, Path("out/readings.jsonl").read_text().splitlines()))
    assert [line["source"] for line in lines] == sorted(map(str, Path("archive").iterdir()))
    assert len(list(Path("out/masks").glob("*.lungs.png"))) == 27


def test_a_cluster_that_loses_a_worker_gives_what_one_machine_gives(archive, cluster):
    def sabotage(stage, done, total):
        if done == 1:
            cluster.kill_worker()

    options = {"formats": "csv,embedding", "model": "mine"}
    read_batch("archive", "spread", cluster=cluster.address, progress=sabotage, **options)
    read_batch("archive", "local", **options)
    assert len(cluster.workers) == 1 and contents("spread") == contents("local")


def test_a_worker_with_another_model_stops_the_run(cluster):
    def recalibrate(stage, done, total):
        card = json.loads(Path("mine", CARD).read_text())
        Path("mine", CARD).write_text(json.dumps(card | {"name": "other"}))

    write_chest_model(Path("mine"))
    with pytest.raises(HilumError, match="a worker has the model other@"):
        read_batch("ward", "out", model="mine", cluster=cluster.address, progress=recalibrate)
    assert contents("out") == {}
