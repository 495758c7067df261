import os
import subprocess
import sys
from contextlib import chdir, closing, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings
from loopback_cluster import Cluster

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real films and annotation files beside the checkout, which cannot be redistributed."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the real test films are not at {folder}")
    return folder


@pytest.fixture(scope="session")
def hilum_command():
    """Run `hilum` as a user does, and hold it to giving no traceback.

    It runs in the test's own process, which saves starting Python, unless `process` is true. A server always
    gets a process, because it sets signal handlers and logging.
    """

    def run(*arguments, cwd=None, process=False):
        words = list(map(str, arguments))
        if process or words[:1] == ["serve"]:
            command = [sys.executable, "-m", "hilum", *words]
            result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
        else:
            result = _in_this_process(words, cwd)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


def _in_this_process(words, cwd):
    from hilum.cli import main

    with (
        chdir(cwd or "."),
        patch.object(sys, "argv", ["hilum", *words]),
        redirect_stdout(StringIO()) as output,
        redirect_stderr(StringIO()) as errors,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return subprocess.CompletedProcess(words, ended.value.code or 0, output.getvalue(), errors.getvalue())


@pytest.fixture(scope="session")
def _scheduler(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as running:
        yield running


@pytest.fixture
def cluster(_scheduler):
    """A real scheduler at `.address`, with two worker processes. `.kill_worker()` ends one."""
    _scheduler.start_workers()
    return _scheduler


@pytest.fixture
def same_process(monkeypatch):
    """Have `read_batch` read in the test's own process, which its patches reach."""
    from read_phantoms import SameProcess

    monkeypatch.setattr("hilum.workflows.worker.Isolated", SameProcess)
