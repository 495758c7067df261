"""Delivering what is queued, until it has arrived. Something may arrive twice, but never not at all."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Protocol

from hilum.reading.wording import plural
from hilum.service.background import IDLE, repeating
from hilum.service.derived import result_name
from hilum.service.store import Store

WEBHOOK = "webhook"

_BATCH = 64
_LONGEST_WAIT = 300

log = logging.getLogger(__name__)


class Parcel(NamedTuple):
    """A film's DICOM result of some kind, or its call to the webhook."""

    film: int
    kind: str
    attempts: int


class Courier(Protocol):
    """`name` says in the log where parcels go. Those of the `unwanted` kinds are no longer asked for."""

    name: str
    takes_webhooks: bool
    unwanted: tuple[str, ...]

    def deliver(self, parcels: Sequence[Parcel]) -> Iterator[tuple[Parcel, str | None]]:
        """Each parcel that was tried, and why it was refused. Raises `HilumError` if nobody answers."""

    def interrupt(self) -> None:
        """End a delivery that is under way."""


@contextmanager
def delivering(store: Store, courier: Courier) -> Iterator[None]:
    """Deliver the courier's parcels until the block ends. One that is refused holds up no other."""
    with repeating(store, [partial(_deliver_due, store, courier)], courier.interrupt):
        yield


def _deliver_due(store: Store, courier: Courier) -> float:
    with store.connection() as connection:
        rows = connection.execute(
            "SELECT film, kind, attempts, due FROM outbox WHERE destination = ? "
            "ORDER BY due, film, kind = 'report', kind != 'film' LIMIT ?",
            (WEBHOOK if courier.takes_webhooks else "", _BATCH),
        ).fetchall()
    now = time.time()
    due = [Parcel(*row[:3]) for row in rows if not 0 < row["due"] - now <= _LONGEST_WAIT]  # clocks jump
    if not due:
        return rows[0]["due"] - now if rows else IDLE
    if dropped := [parcel for parcel in due if parcel.kind in courier.unwanted]:
        _record(store, dict.fromkeys(dropped))  # a kind that is never taken would be tried for ever
        log.info("Dropped %s of a kind that is not among --results", plural(len(dropped), "queued result"))
        return 0
    tried: dict[Parcel, str | None] = {}
    try:
        tried.update(courier.deliver(due))
    finally:
        if tried:
            _record(store, tried)
            _log(courier.name, tried)
    return 0


def _record(store: Store, tried: dict[Parcel, str | None]) -> None:
    arrived = [(parcel.film, parcel.kind) for parcel, refusal in tried.items() if not refusal]
    refused = [
        (time.time() + min(2**parcel.attempts, _LONGEST_WAIT), parcel.film, parcel.kind)
        for parcel, refusal in tried.items()
        if refusal
    ]
    with store.transaction() as connection:
        connection.executemany("DELETE FROM outbox WHERE film = ? AND kind = ?", arrived)
        postpone = "UPDATE outbox SET attempts = attempts + 1, due = ? WHERE film = ? AND kind = ?"
        connection.executemany(postpone, refused)
    for film, kind in arrived:
        (store.folder(film) / result_name(kind)).unlink(missing_ok=True)


def _log(name: str, tried: dict[Parcel, str | None]) -> None:
    """A refusal is told at its first, second, fourth, eighth time and so on."""
    arrived: dict[int, list[str]] = {}
    for (film, kind, attempts), refusal in tried.items():
        if not refusal:
            arrived.setdefault(film, []).append(kind)
        elif (attempts + 1).bit_count() == 1:
            log.warning("Film %d: %s did not take the %s: %s. It stays queued.", film, name, kind, refusal)
    for film, kinds in arrived.items():
        log.info("Film %d: delivered to %s: %s", film, name, ", ".join(kinds))
