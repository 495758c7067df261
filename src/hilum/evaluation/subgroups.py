"""Films by source, view, sex, age or any other column."""

from collections import defaultdict
from collections.abc import Sequence
from unicodedata import normalize

from hilum.errors import HilumError
from hilum.evaluation.cases import Case

DEFAULT_BY = ("source", "view", "sex", "age", "fold")
MAX_GROUPS = 100
UNKNOWN = "unknown"
AGE_BANDS = {"under 18": 18, "18 to 39": 40, "40 to 59": 60, "60 to 79": 80, "80 and over": float("inf")}


def subgroups(cases: Sequence[Case], column: str) -> dict[str, list[Case]]:
    """The cases by their value in a column, in any letter case. Empty if none has a value."""
    groups: dict[str, list[Case]] = defaultdict(list)
    spellings = {UNKNOWN: UNKNOWN}
    for case in cases:
        name = _age_band(case) if column == "age" else case.row.label(column) or UNKNOWN
        groups[spellings.setdefault(normalize("NFKC", name).casefold(), name)].append(case)
    if len(groups) > MAX_GROUPS:
        raise HilumError(
            f"{column} makes {len(groups):,} subgroups; the limit is {MAX_GROUPS}. Choose with `by`"
        )
    known = [
        name
        for name in (AGE_BANDS if column == "age" else sorted(groups))
        if name in groups.keys() - {UNKNOWN}
    ]
    return {name: groups[name] for name in (*known, UNKNOWN) if name in groups} if known else {}


def _age_band(case: Case) -> str:
    age = case.row.number("age")
    return UNKNOWN if age is None else next(band for band, limit in AGE_BANDS.items() if age < limit)
