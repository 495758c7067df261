"""Reading the films that wait, in other processes, so that a film that crashes one harms nothing else."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock

from hilum.parallel import cores, threaded
from hilum.service.background import IDLE, repeating
from hilum.service.entry import summary
from hilum.service.examination import Examined, open_pool, open_reader
from hilum.service.outbox import WEBHOOK
from hilum.service.settings import Settings
from hilum.service.store import NoSuchFilm, Store
from hilum.workflows.worker import Task, WorkerPool

_MOST_WORKERS = 4
_SET_ASIDE = 15  # seconds for which other films go before one that could not be finished

log = logging.getLogger(__name__)


@contextmanager
def reading_films(store: Store, settings: Settings, reader: Callable = open_reader) -> Iterator[None]:
    """Read every waiting film, the earliest first, until the block ends.

    The block begins when the processes are ready, so that the first film is as quick as any other.
    """
    count = settings.workers or min(cores(), _MOST_WORKERS)
    with open_pool(settings.models, reader) as pool:
        list(threaded(WorkerPool.start, [pool] * count, count, abort=pool.close))
        worker = _Worker(store, settings, pool)
        with repeating(store, [worker.read_one] * count, pool.close):
            yield


class _Worker:
    def __init__(self, store: Store, settings: Settings, pool: WorkerPool[Task, Examined]) -> None:
        self._store, self._settings, self._pool = store, settings, pool
        self._taken: dict[int, float] = {}  # until when no thread may take a film
        self._lock = Lock()

    def read_one(self) -> float:
        if not (row := self._take()):
            return _SET_ASIDE if self._taken else IDLE
        film, again = row["id"], 0.0
        kinds = self._settings.results if row["answer"] else ()
        try:
            with suppress(NoSuchFilm):
                task = Task(path=self._store.path(film), source=f"film {film}", dicom=kinds)
                self._record(row, self._pool(task))
        except Exception:
            again = time.monotonic() + _SET_ASIDE
            raise
        finally:
            with self._lock:
                self._taken[film] = again
        return 0

    def _take(self) -> sqlite3.Row | None:
        with self._lock, self._store.connection() as connection:
            self._taken = {film: until for film, until in self._taken.items() if until > time.monotonic()}
            others = ", ".join(map(str, self._taken))
            waiting = f"SELECT * FROM films WHERE outcome = 'waiting' AND id NOT IN ({others}) ORDER BY id"
            if row := connection.execute(f"{waiting} LIMIT 1").fetchone():
                self._taken[row["id"]] = float("inf")
            return row

    def _record(self, row: sqlite3.Row, examined: Examined) -> None:
        """The files first, so that a film that no longer waits has them all, whenever the power fails."""
        film, columns = row["id"], summary(examined.reading)
        news = columns["outcome"] == "positive" and row["probability"] is None and self._settings.webhook
        self._store.keep(film, examined.files)
        changes = ", ".join(f"{name} = ?" for name in columns)
        with self._store.transaction() as connection:
            update = f"UPDATE films SET {changes} WHERE id = ? AND answer = ?"
            if not connection.execute(update, [*columns.values(), film, row["answer"]]).rowcount:
                return  # meanwhile it was deleted, or results were asked for
            queued = [(film, kind) for kind in (*examined.kinds, *[WEBHOOK] * bool(news))]
            connection.executemany("INSERT OR IGNORE INTO outbox (film, kind) VALUES (?, ?)", queued)
        status, reason = examined.reading.status, examined.reading.reason
        log.info("Film %d %s", film, "was read" if status == "ok" else f"was not read: {reason}")
        if row["answer"] and not examined.kinds:
            log.warning("Film %d has no DICOM result to send", film)
