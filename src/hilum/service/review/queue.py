"""The order of review, and how far it has come."""

from typing import Literal

from pydantic import BaseModel

from hilum.service.review.ledger import Ledger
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
    keys, standings = ledger.in_order(), ledger.standings()
    unfinished = [key for key in keys if not (key in standings and standings[key].done)]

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
        films=[queued(number, key) for number, key in enumerate(keys[offset : offset + limit], offset + 1)],
        total=len(keys),
        begun=len(standings.keys() & keys),
        done=len(keys) - len(unfinished),
        next_open=next(iter(unfinished), None),
    )


def place_of(ledger: Ledger, key: str) -> Place:
    keys = ledger.in_order()
    if key not in keys:
        raise NoSuchFilm("the film is not among those to review")
    done = {each for each, standing in ledger.standings().items() if standing.done}
    index = keys.index(key)
    before, after = keys[:index], keys[index + 1 :]
    return Place(
        number=index + 1,
        total=len(keys),
        done=len(done.intersection(keys)),
        previous=before[-1] if before else None,
        next=after[0] if after else None,
        next_open=next((each for each in after + before if each not in done), None),
    )
