"""Reading the films that wait, in other processes, so that a film that crashes one harms nothing else."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from threading import Lock

from hilum.errors import HilumError
from hilum.parallel import cores, threaded
from hilum.parallel.processes import Isolated, Lost
from hilum.service import examination
from hilum.service.background import IDLE, repeating
from hilum.service.derived import reading_files
from hilum.service.entry import summary
from hilum.service.examination import Examined, Request
from hilum.service.outbox import WEBHOOK
from hilum.service.settings import Settings
from hilum.service.store import NoSuchFilm, Store

_MOST_WORKERS = 4
_SECONDS = 120  # for one film
_SET_ASIDE = 15  # seconds for which other films go before one that could not be finished

log = logging.getLogger(__name__)


@contextmanager
def reading_films(store: Store, settings: Settings, start: Callable = examination.start) -> Iterator[None]:
    """Read every waiting film, the earliest first, until the block ends.

    The block begins when the processes are ready, so that the first film is as quick as any other.
    """
    count = settings.workers or min(cores(), _MOST_WORKERS)
    with Isolated(partial(start, settings.models), _SECONDS) as examine:
        list(threaded(examine, [None] * count, count, abort=examine.close))
        worker = _Worker(store, settings, examine)
        with repeating(store, [worker.read_one] * count, worker.close):
            yield


class _Worker:
    def __init__(self, store: Store, settings: Settings, examine: Isolated) -> None:
        self._store, self._settings, self._examine = store, settings, examine
        self._taken: dict[int, float] = {}  # until when no thread may take a film
        self._lock, self._closed = Lock(), False

    def close(self) -> None:
        self._closed = True
        self._examine.close()

    def read_one(self) -> float:
        if not (row := self._take()):
            return _SET_ASIDE if self._taken else IDLE
        film, again = row["id"], 0.0
        kinds = self._settings.results if row["answer"] else ()
        try:
            with suppress(NoSuchFilm):
                self._record(row, self._examined(Request(film, self._store.path(film), kinds)))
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

    def _examined(self, request: Request) -> Examined:
        """A film that ends its process is tried once more for only a report, which opens just its header."""
        for _ in range(2):
            try:
                return self._examine(request)
            except Lost as lost:
                if self._closed:
                    raise HilumError("the service is stopping") from None
                request = replace(request, failure=f"the film could not be read: {lost}")
        reading = examination.failed(request)
        return Examined(reading, reading_files(reading))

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
