"""The errors that a user can cause and mend."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class HilumError(Exception):
    """Something is wrong with the input. The message is written for the user and names the cause."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional library into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise HilumError(
            f"{error.name} is not installed. In hilum's checkout, run: pip install '.[{extra}]'"
        ) from error


def explain(error: "ValidationError") -> str:
    """Each problem that pydantic found, as `key: what is wrong`."""
    return "; ".join(
        ": ".join(
            filter(None, [".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")])
        )
        for problem in error.errors()
    )
