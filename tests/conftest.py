import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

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
    """Run `hilum` as a user does, and hold it to giving no traceback."""

    def run(*arguments, cwd=None):
        command = [sys.executable, "-m", "hilum", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def _scheduler(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as running:
        yield running


@pytest.fixture
def cluster(_scheduler):
    """A real scheduler at `.address`, with two worker processes. `.kill_worker()` ends one."""
    _scheduler.staff()
    return _scheduler


@pytest.fixture
def same_process(monkeypatch):
    """Have `read_batch` read in the test's own process, which its patches reach."""
    from read_phantoms import SameProcess

    monkeypatch.setattr("hilum.workflows.worker.Isolated", SameProcess)
