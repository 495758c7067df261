import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import mishaps
import psutil
import pytest
from loopback_cluster import wait_until

from hilum import HilumError
from hilum.parallel.processes import Isolated, Lost


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is glibc that keeps them")
def test_a_process_gives_back_the_large_blocks_that_it_frees():
    with Isolated(mishaps.start_holes) as call:
        assert call(10) < 18  # of the 45 that were freed


def test_calls_share_one_other_process_whatever_it_prints_or_raises():
    with Isolated(mishaps.start) as call:
        first = call("chatter")
        with pytest.raises(MemoryError):
            call("greedy")
        assert call("nothing") == first != os.getpid()


@pytest.mark.parametrize(
    ("mishap", "seconds", "cause"),
    [("segfault", 60, "segmentation fault"), ("killed", 60, "memory"), ("hang", 1.5, "stopped after 1.5 s")],
)
def test_a_crash_or_a_hang_costs_only_its_call(mishap, seconds, cause):
    with Isolated(mishaps.start, seconds) as call:
        first = call("nothing")
        with pytest.raises(Lost, match=cause):
            call(mishap)
        assert call("nothing") != first
        assert not mishaps.is_running(first)


def test_a_crash_that_does_not_come_again_costs_nothing(tmp_path):
    with Isolated(mishaps.start) as call:
        assert call(tmp_path / "crashed")
    assert (tmp_path / "crashed").exists()


def test_a_start_that_crashes_is_not_blamed_on_the_item():
    with pytest.raises(HilumError, match="could not start") as caught:
        Isolated(partial(mishaps.suffer, "segfault"))("nothing")
    assert not isinstance(caught.value, Lost)


def test_closing_ends_a_call_that_hangs():
    with ThreadPoolExecutor(1) as thread, Isolated(mishaps.start, 600) as call:
        worker = psutil.Process(call("nothing"))
        before = worker.cpu_times().user
        hung = thread.submit(call, "hang")
        wait_until(lambda: worker.cpu_times().user > before + 0.05)
    assert isinstance(hung.exception(), Lost)


def test_a_process_that_is_used_again_follows_the_callers_folder(tmp_path, monkeypatch):
    with Isolated(mishaps.start) as call:
        first = call("nothing")
    monkeypatch.chdir(tmp_path)
    Path("here").touch()
    with Isolated(mishaps.start) as call:
        assert call(Path("here")) == first


@pytest.mark.parametrize("mishap", ["nothing", "hang"])
def test_a_script_needs_no_main_guard_and_leaves_no_process_when_it_is_killed(tmp_path, mishap):
    script = tmp_path / "script.py"
    script.write_text(
        f"import os, sys, threading; sys.path.append({str(Path(mishaps.__file__).parent)!r})\n"
        "import mishaps, hilum.parallel.processes\n"
        "call = hilum.parallel.processes.Isolated(mishaps.start, 1)\n"
        "print(call('nothing'), flush=True)\n"
        "threading.Timer(0.2, os.kill, (os.getpid(), 9)).start()\n"
        f"call({mishap!r})\n"
    )
    result = subprocess.run([sys.executable, script], capture_output=True, check=False)
    wait_until(lambda: not mishaps.is_running(int(result.stdout)))
