"""Deleting films once they are older than the retention period."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from hilum.reading.wording import plural
from hilum.service.background import repeating
from hilum.service.store import Store

_DAY = 86_400
_HOUR = 3600

log = logging.getLogger(__name__)


def expire(store: Store, days: float) -> int:
    """Delete the films that arrived over `days` ago, but none that is still to be read."""
    with store.connection() as connection:
        old = "SELECT id FROM films WHERE received < ? AND outcome != 'waiting'"
        films = [film for (film,) in connection.execute(old, (time.time() - days * _DAY,))]
    if count := store.delete(films) if films else 0:
        log.info("Deleted %s older than %g days", plural(count, "film"), days)
    return count


@contextmanager
def expiring(store: Store, days: float | None) -> Iterator[None]:
    """Expire films and finish deletions, now and every hour, or every hundredth of a short period."""
    due, interval = 0.0, min(max((days or math.inf) * _DAY / 100, 1), _HOUR)

    def sweep() -> float:
        nonlocal due
        if time.monotonic() >= due:
            store.finish_removals()
            if days:
                expire(store, days)
            due = time.monotonic() + interval
        return due - time.monotonic()

    with repeating(store, [sweep], lambda: None):
        yield
