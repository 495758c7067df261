"""Kill a run with SIGKILL just before each of its changes to the disk in turn, and then run it again.

    python killed_run.py FILMS EARLIER_RESULTS

Leaves `killed-N` as the Nth kill left it, and `resumed-N` after the same call, which wrote `resumed-N.log`.
"""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from read_phantoms import PhantomReader, SameProcess

from hilum.workflows import worker
from hilum.workflows.read import batch

CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "sqlite3.connect")


class LoggedReader(PhantomReader):
    def read(self, path, **known):
        os.write(log, f"{Path(path).name}\n".encode())
        return super().read(path, **known)


def run(kill_at=None):
    """Whether the run finished."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status == 0
    changes = count()

    def watch(event, arguments):
        if event == "os.mkdir" and Path(arguments[0]).exists():
            return
        if (event in CHANGES or (event == "open" and arguments[2] & os.O_CREAT)) and next(changes) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    batch.read_batch(sys.argv[1], "out", formats="csv,embedding", workers=1)
    os._exit(0)


batch.Reader, worker.Isolated = LoggedReader, SameProcess
import hilum.film.formats.png  # noqa: E402, F401 (once, and not in each fork)

for moment in count():
    shutil.copytree(sys.argv[2], "out")
    log = os.open(os.devnull, os.O_WRONLY)
    if run(kill_at=moment):
        break
    shutil.copytree("out", f"killed-{moment}")
    log = os.open(f"resumed-{moment}.log", os.O_WRONLY | os.O_CREAT)
    assert run()
    Path("out").rename(f"resumed-{moment}")
