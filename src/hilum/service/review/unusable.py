"""Films that are missing or damaged: found when the service starts, or when someone opens them."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from hilum.film import FilmError, film_size, load
from hilum.service.review.cases import Cases, ManifestCases

_DECODING_SECONDS = 5
_MOST_LOGGED = 20

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class UnusableFilms:
    """`reasons` says, by key, why a film could not be opened. It is forgotten when the film does open."""

    def __init__(self, cases: Cases) -> None:
        self.cases = cases
        self.reasons: dict[str, str] = {}
        if isinstance(cases, ManifestCases):
            self._survey(cases.listed.keys)

    def opening(self, key: str, read: Callable[[Path], Result], *, whole: bool = False) -> Result:
        """What `read` gives of the film's file, which it may decode `whole`. Raises `FilmError`."""
        case = self.cases.case(key)
        try:
            result = read(case.row.path)
        except FilmError as error:
            self.reasons[case.key] = str(error)
            raise
        if whole:
            self.reasons.pop(case.key, None)
        return result

    def check(self, key: str) -> bool:
        """Whether the film can be decoded now."""
        with suppress(FilmError):
            return bool(self.opening(key, load, whole=True))
        return False

    def _survey(self, keys: list[str]) -> None:
        """Decode films for a few seconds. Of the rest, only see that they are there, so as to start soon."""
        deadline = time.thread_time() + _DECODING_SECONDS
        for key in keys:
            with suppress(FilmError):
                self.opening(key, load if time.thread_time() < deadline else _need_file)
        for key, reason in list(self.reasons.items())[:_MOST_LOGGED]:
            log.warning("%s cannot be reviewed: %s", self.cases.case(key).name, reason)
        if len(self.reasons) > _MOST_LOGGED:
            log.warning("%d more films cannot be reviewed", len(self.reasons) - _MOST_LOGGED)


def _need_file(path: Path) -> None:
    with suppress(OSError):
        if path.stat().st_size:
            return
    film_size(path)  # it raises, with the cause in words
