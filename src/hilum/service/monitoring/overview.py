"""All that monitoring shows, for the page and for Prometheus."""

import time
from threading import Lock

from pydantic import BaseModel

from hilum.service.monitoring.scanners import Scanner, scanners
from hilum.service.monitoring.weeks import Week, weeks
from hilum.service.reviewed import agreements
from hilum.service.store import Store

_QUICK = 0.5  # seconds
_SHARE_OF_TIME = 0.02


class Overview(BaseModel):
    scanners: list[Scanner]
    weeks: list[Week]


class Monitor:
    """Keeps the overview until the store changes; and a slow one for longer, so that scrapes cost little."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, Lock()
        self._kept = Overview(scanners=[], weeks=[])
        self._revision, self._good_until = 0, 0.0

    def overview(self, *, fresh: bool) -> Overview:
        with self._lock:
            revision, start = self._store.revision, time.monotonic()
            if revision != self._revision and (fresh or start >= self._good_until):
                agreed = agreements(self._store)
                with self._store.connection() as connection:
                    self._kept = Overview(scanners=scanners(connection), weeks=weeks(connection, agreed))
                seconds = time.monotonic() - start
                self._revision, self._good_until = revision, start + max(seconds - _QUICK, 0) / _SHARE_OF_TIME
            return self._kept
