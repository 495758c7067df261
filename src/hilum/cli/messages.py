"""The library names a parameter in backticks, as `min_score`; the command line shows it as its flag."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import typer

_PARAMETER = re.compile(r"`(\w+)(?:=([^`]+))?`")


def with_flags(message: str) -> str:
    """`min_score` becomes --min-score, and `raters=consensus` becomes --raters consensus."""

    def spell(match: re.Match[str]) -> str:
        flag = "--" + match[1].replace("_", "-")
        return " ".join(filter(None, [flag, match[2]])) if flag in _flags() else match[0]

    return _PARAMETER.sub(spell, message)


def say(message: str) -> None:
    """Print a note from the library."""
    print(with_flags(message))


@cache
def _flags() -> frozenset[str]:
    from hilum.cli import app

    return frozenset(_flags_of(typer.main.get_command(app)))


def _flags_of(command: Any) -> Iterator[str]:
    for parameter in command.params:
        yield from (*parameter.opts, *parameter.secondary_opts)
    for subcommand in getattr(command, "commands", {}).values():
        yield from _flags_of(subcommand)


@contextmanager
def telling_notes() -> Iterator[None]:
    """Show the notes on whatever ends the block, Ctrl-C too, which say how to resume the work."""
    try:
        yield
    except BaseException as error:
        for note in getattr(error, "__notes__", ()):
            print(note, file=sys.stderr)
        raise
