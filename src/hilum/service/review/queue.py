"""The order of review, and how far it has come."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Literal

from pydantic import BaseModel

from hilum.service.review.ledger import Ledger, Standing
from hilum.service.review.order import Order
from hilum.service.store import NoSuchFilm


class Queued(BaseModel):
    """In a study a film is named by its number, since a file's name often tells the diagnosis."""

    key: str
    name: str
    note: str | None
    state: Literal["new", "started", "done"]
    rater: str | None


class Queue(BaseModel):
    """Some of the `total` films, in the order of review. `next_open` is the first that is not done."""

    films: list[Queued]
    total: int
    begun: int
    done: int
    next_open: str | None


class Place(BaseModel):
    """A film's place in the queue, from 1. `next_open` is the next, going round, that is not done."""

    number: int
    total: int
    done: int
    previous: str | None
    next: str | None
    next_open: str | None


def queue_of(ledger: Ledger, offset: int, limit: int) -> Queue:
    with ledger.order() as order:
        standings, total = _standings(ledger, order), len(order)
        keys = list(islice(order.onward(min(offset, total)), limit))
        next_open = _first_open(order.onward(0), standings)

    def queued(number: int, key: str) -> Queued:
        case, standing = ledger.cases.case(key), standings.get(key)
        return Queued(
            key=key,
            name=f"Film {number}" if ledger.seat else case.name,
            note=case.note,
            state="new" if not standing else "done" if standing.done else "started",
            rater=standing.rater if standing else None,
        )

    return Queue(
        films=[queued(number, key) for number, key in enumerate(keys, offset + 1)],
        total=total,
        begun=len(standings),
        done=sum(each.done for each in standings.values()),
        next_open=next_open,
    )


def place_of(ledger: Ledger, key: str) -> Place:
    with ledger.order() as order:
        if key not in order:
            raise NoSuchFilm("the film is not among those to review")
        standings, index = _standings(ledger, order), order.index(key)
        onward = order.onward(max(index - 1, 0))
        previous = next(onward) if index else None
        following = list(islice(onward, 1, 2))
        return Place(
            number=index + 1,
            total=len(order),
            done=sum(each.done for each in standings.values()),
            previous=previous,
            next=next(iter(following), None),
            next_open=_first_open(chain(following, onward, islice(order.onward(0), index)), standings),
        )


def _standings(ledger: Ledger, order: Order) -> dict[str, Standing]:
    return {key: standing for key, standing in ledger.standings().items() if key in order}


def _first_open(keys: Iterable[str], standings: dict[str, Standing]) -> str | None:
    return next((key for key in keys if not (key in standings and standings[key].done)), None)
