"""Who has which film open, so that two people are given different ones."""

import time
from threading import RLock
from typing import NamedTuple

_LAPSE = 150  # seconds; a browser lets a hidden tab ask only once a minute


class Claim(NamedTuple):
    key: str
    opened: float
    renewed: float


class Claims:
    """A person has one film open at a time. A claim locks nothing: others are just not offered that film."""

    def __init__(self) -> None:
        self.lock = RLock()
        self._claims: dict[str, Claim] = {}

    def of(self, person: str) -> Claim | None:
        return self._claims.get(person)

    def claim(self, person: str, key: str) -> None:
        with self.lock:
            now, earlier = time.time(), self.of(person)
            self._claims[person] = Claim(key, earlier.opened if earlier and earlier.key == key else now, now)

    def release(self, person: str, key: str) -> None:
        with self.lock:
            if (claim := self.of(person)) and claim.key == key:
                del self._claims[person]

    def others(self, person: str | None) -> dict[str, str]:
        """Who has each film open, of all but `person`."""
        with self.lock:
            fresh = time.time() - _LAPSE
            self._claims = {who: claim for who, claim in self._claims.items() if claim.renewed > fresh}
            return {claim.key: who for who, claim in self._claims.items() if who != person}
