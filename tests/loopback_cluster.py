"""A real dask scheduler and its worker processes, on loopback."""

import json
import os
import subprocess
import sys
import time


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Cluster:
    """`address` and `file` name the scheduler. Workers have one thread each, and a folder of their own."""

    def __init__(self, folder):
        self.folder, self.file, self.workers = folder, folder / "scheduler.json", []
        self.scheduler = self._run("scheduler", "--port", "0", "--scheduler-file", self.file)

    def _run(self, role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *map(str, arguments)]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        settings = {
            "DASK_TEMPORARY_DIRECTORY": str(self.folder),
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        }
        with (self.folder / f"{role}.log").open("ab") as log:
            return subprocess.Popen(
                command, cwd=self.folder, env=os.environ | settings, stdout=log, stderr=log
            )

    @property
    def address(self):
        wait_until(lambda: self.file.exists() and self.file.read_text().rstrip().endswith("\n}"))
        return json.loads(self.file.read_text())["address"]

    def start_workers(self):
        """See to it that two workers are ready."""
        from distributed import Client

        while len(self.workers) < 2:
            self.workers.append(self._run("worker", self.address, "--no-nanny", "--nthreads", "1"))
        with Client(self.address, timeout=120, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == 2)

    def kill_worker(self):
        """End a worker without warning, as a power cut would."""
        worker = self.workers.pop()
        worker.kill()
        worker.wait()

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()
