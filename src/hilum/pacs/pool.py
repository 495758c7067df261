"""A few connections to one PACS, with a limit on their rate, and retries of what a lost line cuts short."""

import time
from collections.abc import Callable
from queue import LifoQueue
from threading import Event, Lock
from typing import NoReturn, Self, TypeVar

from hilum.errors import HilumError
from hilum.pacs.archive import Archive
from hilum.pacs.errors import UNKNOWN_CALLER, Interrupted, Refused, Unreachable

Result = TypeVar("Result")

PATIENCE = 120  # seconds for which a PACS that has answered before may be unreachable
FIRST_PAUSE = 0.25

_TRIES = 5
_LONGEST_PAUSE = 8
_REST = 60  # seconds before a connection that the PACS turned away is tried again


class ArchivePool:
    """Safe to use from any thread. It makes do with fewer than `size` connections if the PACS takes fewer.

    `rate` is the most calls of `pace` that return in a minute.
    """

    def __init__(self, connect: Callable[[], Archive], size: int, rate: float | None = None) -> None:
        self.size, self._interval = size, 60 / rate if rate else 0
        self._all = [connect() for _ in range(size)]
        self._idle: LifoQueue[Archive] = LifoQueue()
        self._idle.put(self._all[0])  # the others follow when the PACS has answered
        self._resting: list[tuple[float, Archive]] = []
        self._lock, self._stopped, self._why_stopped = Lock(), Event(), "the retrieval was stopped"
        self._next_turn, self._has_answered = 0.0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error:
            self.interrupt()
        for archive in self._all:
            archive.close()

    def interrupt(self) -> None:
        """End every request that is under way, and refuse all later ones."""
        self._stopped.set()
        for archive in self._all:
            archive.interrupt()

    def pace(self) -> None:
        with self._lock:
            turn = max(self._next_turn, time.monotonic())
            self._next_turn = turn + self._interval
        self._wait(turn - time.monotonic())

    def call(self, request: Callable[[Archive], Result]) -> Result:
        """Raises `Refused` if every try is cut short, and `Unreachable` if the PACS stays away."""
        archive, pause, failures, waited = self._take(), 0.0, 0, 0.0
        try:
            while True:
                self._wait(pause)
                pause = min(2 * pause or FIRST_PAUSE, _LONGEST_PAUSE)
                try:
                    result = request(archive)
                except Interrupted as error:
                    if (failures := failures + 1) == _TRIES:
                        if not self._has_answered:
                            self._give_up(HilumError(f"the PACS answers no query: {error}. {UNKNOWN_CALLER}"))
                        raise Refused(f"{error}, {_TRIES} times") from None
                    pause = max(pause, error.pause)
                except Unreachable as error:
                    if self._has_answered and self._rest(archive):
                        archive, pause = self._take(), 0
                    elif not self._has_answered or (waited := waited + pause) > PATIENCE:
                        self._give_up(error)
                else:
                    self._note_answer()
                    return result
        finally:
            self._idle.put(archive)

    def _note_answer(self) -> None:
        if not self._has_answered:  # until now, only one thread has had a connection
            self._has_answered = True
            for archive in self._all[1:]:
                self._idle.put(archive)

    def _give_up(self, error: HilumError) -> NoReturn:
        self._why_stopped = str(error)
        self._stopped.set()
        raise error

    def _take(self) -> Archive:
        with self._lock:
            if self._resting and self._resting[0][0] < time.monotonic():
                return self._resting.pop(0)[1]
        return self._idle.get()

    def _rest(self, archive: Archive) -> bool:
        """Set a connection aside, unless it is the last."""
        with self._lock:
            if can_spare := len(self._resting) < self.size - 1:
                self._resting.append((time.monotonic() + _REST, archive))
            return can_spare

    def _wait(self, seconds: float) -> None:
        if self._stopped.wait(max(seconds, 0)):
            raise HilumError(self._why_stopped)
