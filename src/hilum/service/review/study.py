"""A blinded reader study: its scale, its raters, and how far each has come."""

import re
import unicodedata
from datetime import UTC, datetime
from difflib import SequenceMatcher
from functools import lru_cache

from pydantic import BaseModel

from hilum.errors import HilumError
from hilum.evaluation.ratings import MODEL, TRUTH
from hilum.service.review.cases import Cases
from hilum.service.review.findings import Findings
from hilum.service.review.queue import Queue
from hilum.service.review.saved import SavedReviews
from hilum.service.review.unusable import UnusableFilms
from hilum.service.store import NoSuchFilm, Store

RATINGS = (
    "No pathology",
    "No sign of pneumonia",
    "Pneumonia, not COVID-19",
    "Indeterminate for COVID-19",
    "Probable COVID-19",
)
"""The scale of the CT paper's reader study, from 1 to 5."""

LEAST_PNEUMONIA = 3

_QUEUES_KEPT = 32
_ALIKE = 0.75


class RaterProgress(BaseModel):
    """A rater who has an account and has not begun is listed too."""

    name: str
    done: int = 0
    set_aside: int = 0
    final: bool = False
    last_saved: datetime | None = None


class Progress(BaseModel):
    """`unusable` says, by its name, why each film that is missing or damaged cannot be opened."""

    total: int
    raters: list[RaterProgress]
    unusable: dict[str, str]


class Study:
    """Each rater's marks and order are kept under an `owner`, which is their name in lower case."""

    def __init__(self, store: Store, cases: Cases) -> None:
        self.store, self.cases = store, cases
        self.unusable, self._findings = UnusableFilms(cases), Findings()
        self.queue = lru_cache(_QUEUES_KEPT)(self._queue)  # a queue keeps its shuffle
        for owner in self.raters():
            self.queue(owner).saved.finalise()

    def _queue(self, owner: str) -> Queue:
        return Queue(SavedReviews(self.store, self.cases, owner), self._findings, self.unusable)

    def raters(self) -> dict[str, str]:
        """The name of everyone who has begun, by their owner."""
        query = "SELECT owner, min(rater) FROM reviews WHERE collection = ? AND owner != '' GROUP BY owner"
        with self.store.connection() as connection:
            return dict(connection.execute(query, (self.cases.collection,)).fetchall())

    def known_as(self, typed: str) -> str:
        """The name under which a person has begun, whatever the case, accents, spaces and punctuation."""
        if typed.casefold() in (MODEL, TRUTH):
            raise HilumError(f"a rater cannot be called {MODEL} or {TRUTH}")
        raters = self.raters()
        same = (name for name in raters.values() if _letters(name) == _letters(typed))
        return raters.get(typed.casefold()) or next(same, typed)

    def names_like(self, typed: str) -> list[str]:
        """The raters for whose name a new one may be a slip, a shorter form or the initials."""
        names = self.raters().values()
        return [] if self.known_as(typed) in names else [name for name in names if _are_alike(typed, name)]

    def progress(self, invited: list[str]) -> Progress:
        names = {name.casefold(): name for name in invited} | self.raters()
        with self.store.connection() as connection:
            order = self.cases.order(connection)
            total, raters = len(order), []
            for owner, name in sorted(names.items()):
                statuses = self.queue(owner).saved.statuses(order).values()
                last = max((each.saved for each in statuses), default=None)
                rater = RaterProgress(
                    name=name,
                    done=sum(each.state == "done" for each in statuses),
                    set_aside=sum(each.state == "set_aside" for each in statuses),
                    final=0 < total == sum(each.final for each in statuses),
                    last_saved=datetime.fromtimestamp(last, UTC) if last else None,
                )
                raters.append(rater)
            reasons = {key: why for key, why in [*self.unusable.reasons.items()] if key in order}
        unusable = {self.cases.case(key).name: why for key, why in reasons.items()}
        return Progress(total=total, raters=raters, unusable=unusable)

    def reopen(self, name: str) -> None:
        """Let a rater change their answers again. The film that they finished last must be finished anew."""
        saved = self.queue(name.casefold()).saved
        with saved.order() as order:
            final = {key: each.saved for key, each in saved.statuses(order).items() if each.final}
        if not (final and (last := saved.latest(max(final, key=final.__getitem__)))):
            raise NoSuchFilm(f"no rater called {name} has finished the study")
        marks = last.marks.model_copy(update={"done": False, "set_aside": False})
        saved.save(self.cases.case(last.key), marks, last.rater, last.version, reopen=True)


def _words(name: str) -> list[str]:
    """Without case, punctuation and European accents. The signs of other scripts tell names apart."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    return "".join(" " if unicodedata.category(each)[0] == "P" else each for each in letters).split() or [
        name
    ]


def _letters(name: str) -> str:
    return "".join(_words(name))


def _are_alike(one: str, other: str) -> bool:
    def abbreviates(short: str, long: str) -> bool:
        return {*_words(short)} <= {*_words(long)} or _letters(short) == "".join(w[0] for w in _words(long))

    similar = SequenceMatcher(None, _letters(one), _letters(other)).ratio() >= _ALIKE
    return similar or abbreviates(one, other) or abbreviates(other, one)
