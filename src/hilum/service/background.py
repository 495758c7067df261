"""Work that goes on in the background for as long as the service runs."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread

from hilum.errors import HilumError
from hilum.service.store import Store

Job = Callable[[], float]
"""Does some work, and returns the seconds until there is more, unless the store changes sooner."""

IDLE = 60.0

_LONGEST_PAUSE = 8
_REMINDER = 600  # seconds before the same problem is logged again
_GRACE = 15

log = logging.getLogger(__name__)


@contextmanager
def repeating(store: Store, jobs: Sequence[Job], interrupt: Callable[[], None]) -> Iterator[None]:
    """Repeat each job on a thread of its own. At the end, `interrupt` cuts short those under way."""
    stop = Event()
    threads = [Thread(target=_repeat, args=(store, each, stop), daemon=True) for each in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        store.wake()
        interrupt()
        for thread in threads:
            thread.join(_GRACE)


def _repeat(store: Store, job: Job, stop: Event) -> None:
    """No failure ends the work: a full disk or an absent peer is waited out."""
    pause, logged, logged_at = 0.25, "", 0.0
    while True:
        revision = store.revision
        if stop.is_set():
            return
        try:
            store.wait(revision, job())
            pause, logged = 0.25, ""
        except Exception as error:
            expected = isinstance(error, HilumError | OSError | sqlite3.OperationalError)
            problem = str(error) if expected else "Unexpected fault"
            if not stop.is_set() and (problem != logged or time.monotonic() > logged_at + _REMINDER):
                log.warning("%s. This will be tried again.", problem, exc_info=not expected)
                logged, logged_at = problem, time.monotonic()
            stop.wait(pause := min(2 * pause, _LONGEST_PAUSE))
