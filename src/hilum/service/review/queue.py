"""The order of review, how far it has come, and which film a person gets next."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, islice

from pydantic import BaseModel, Field

from hilum.service.review.claims import Claims
from hilum.service.review.findings import Findings
from hilum.service.review.marks import is_default
from hilum.service.review.order import Order
from hilum.service.review.saved import SavedReviews, State, Status
from hilum.service.review.unusable import UnusableFilms
from hilum.service.store import NoSuchFilm

_MOST_UNUSABLE = 50


class QueuedFilm(BaseModel):
    """In a study a film is named by its number, since a file's name often tells the diagnosis.

    `problem` says why it cannot be opened, and `open_by` who else has it on their screen.
    """

    key: str
    name: str
    note: str | None
    state: State
    rater: str | None
    problem: str | None
    open_by: str | None


class QueuePage(BaseModel):
    """Some of the `total` films, in the order of review. `next_open` is the first that is free to be done.

    `unusable` are the first 50 that cannot be opened and have not been set aside. A rater's answers are
    `final` once they have finished the study. The last three fields are left out where they are empty.
    """

    films: list[QueuedFilm]
    total: int
    begun: int
    done: int
    next_open: str | None
    set_aside: int = Field(default=0, exclude_if=is_default)
    unusable: list[QueuedFilm] = Field(default=[], exclude_if=is_default)
    final: bool = Field(default=False, exclude_if=is_default)


class Place(BaseModel):
    """A film's place in the queue, from 1. `next_open` is the next, going round, that is free to be done.

    `remaining` counts the other films that are neither done nor set aside.
    """

    name: str
    state: State
    final: bool
    number: int
    total: int
    done: int
    remaining: int
    previous: str | None
    next: str | None
    next_open: str | None


@dataclass
class Queue:
    """The films of one review, or of one rater's study, with all that is needed to mark them."""

    saved: SavedReviews
    findings: Findings
    unusable: UnusableFilms
    claims: Claims = field(default_factory=Claims)

    def page(self, person: str | None, offset: int, limit: int) -> QueuePage:
        with self.saved.order() as order:
            statuses, total, taken = self.saved.statuses(order), len(order), self.claims.others(person)

            def queued(key: str, index: int) -> QueuedFilm:
                status = statuses.get(key)
                return QueuedFilm(
                    key=key,
                    name=self._name(key, index),
                    note=self.saved.cases.case(key).note,
                    state=status.state if status else "new",
                    rater=status.rater if status else None,
                    problem=self.unusable.reasons.get(key),
                    open_by=taken.get(key),
                )

            keys = list(islice(order.onward(min(offset, total)), limit))
            unusable = [key for key in [*self.unusable.reasons] if key in order and _is_open(key, statuses)]
            states = [each.state for each in statuses.values()]
            return QueuePage(
                films=[queued(key, index) for index, key in enumerate(keys, offset)],
                total=total,
                begun=len(statuses) - states.count("set_aside"),
                done=states.count("done"),
                next_open=self._first_free(person, order.onward(0), statuses),
                set_aside=states.count("set_aside"),
                unusable=[queued(key, order.index(key)) for key in unusable[:_MOST_UNUSABLE]],
                final=0 < total == sum(each.final for each in statuses.values()),
            )

    def place(self, person: str | None, key: str) -> Place:
        with self.saved.order() as order:
            if key not in order:
                raise NoSuchFilm("the film is not among those to review")
            statuses, index, total = self.saved.statuses(order), order.index(key), len(order)
            closed = {each for each, status in statuses.items() if not status.is_open}
            return Place(
                name=self._name(key, index),
                state=statuses[key].state if key in statuses else "new",
                final=key in statuses and statuses[key].final,
                number=index + 1,
                total=total,
                done=sum(each.state == "done" for each in statuses.values()),
                remaining=total - len(closed | {key}),
                previous=next(order.onward(index - 1)) if index else None,
                next=next(order.onward(index + 1), None),
                next_open=self._first_free(person, self._after(person, key, order), statuses),
            )

    def take_next(self, person: str, after: str | None) -> str | None:
        """Claim the first free film, or the next one `after` another, and return its key."""
        with self.claims.lock, self.saved.order() as order:
            keys = self._after(person, after, order) if after and after in order else order.onward(0)
            if key := self._first_free(person, keys, self.saved.statuses()):
                self.claims.claim(person, key)
            return key

    def _after(self, person: str | None, key: str, order: Order) -> Iterable[str]:
        """First any more urgent films that came while this one was open, and then the rest, going round."""
        claim, index = self.claims.of(person or ""), order.index(key)
        new = order.new_before(key, claim.opened) if claim else ()
        return chain(new, order.onward(index + 1), islice(order.onward(0), index))

    def _first_free(self, person: str | None, keys: Iterable[str], statuses: dict[str, Status]) -> str | None:
        passed_over = {*self.claims.others(person), *self.unusable.reasons}
        return next((key for key in keys if key not in passed_over and _is_open(key, statuses)), None)

    def _name(self, key: str, index: int) -> str:
        return f"Film {index + 1}" if self.saved.owner else self.saved.cases.case(key).name


def _is_open(key: str, statuses: dict[str, Status]) -> bool:
    return key not in statuses or statuses[key].is_open
