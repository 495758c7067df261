"""The readings of each week and scanner, and how far reviewers agreed with them."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping

from pydantic import BaseModel

from hilum.service.monitoring.scanners import REFUSED

MOST_WEEKS = 26


class Week(BaseModel):
    """The films of the week that starts on the Monday `week`, from a `scanner` or, if that is null, from all.

    `shares` are those of each priority, of films that are only `uncertain`, and of `refused` ones.
    `probability` is the mean of each film's highest. On `agreed` of the `reviewed` films, the reviewer's
    every label is the model's decision.
    """

    week: str
    scanner: str | None
    films: int
    shares: dict[str, float]
    probability: float | None
    reviewed: int
    agreed: int


def weeks(connection: sqlite3.Connection, agreements: Mapping[int, bool]) -> list[Week]:
    """The latest weeks that have films, the last first. `agreements` are by reviewed film."""
    latest = f"SELECT DISTINCT week FROM observations ORDER BY week DESC LIMIT {MOST_WEEKS}"
    groups = connection.execute(
        "SELECT week, scanner, priority, outcome, count(*), count(highest), total(highest) FROM observations "
        f"WHERE week IN ({latest}) GROUP BY week, scanner, priority, outcome"
    )
    sums: dict[tuple[str, str | None], Counter] = defaultdict(Counter)
    for week, scanner, priority, outcome, films, scored, total in groups:
        counts = {"films": films, "scored": scored, "total": total, priority: films}
        counts["refused" if outcome in REFUSED else outcome] = films
        for each in (None, scanner):
            sums[week, each].update(counts)
    for film, agreed in agreements.items():
        for week, scanner in connection.execute(
            "SELECT week, scanner FROM observations WHERE film = ?", (film,)
        ):
            for key in {(week, None), (week, scanner)} & sums.keys():
                sums[key].update(reviewed=1, agreed=int(agreed))
    return sorted((_week(*key, each) for key, each in sums.items()), key=lambda each: each.week, reverse=True)


def _week(week: str, scanner: str | None, sums: Counter) -> Week:
    kinds = ("urgent", "abnormal", "routine", "uncertain", "refused")
    return Week(
        week=week,
        scanner=scanner,
        films=sums["films"],
        shares={kind: sums[kind] / sums["films"] for kind in kinds},
        probability=sums["total"] / sums["scored"] if sums["scored"] else None,
        reviewed=sums["reviewed"],
        agreed=sums["agreed"],
    )
