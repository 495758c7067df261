"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage, the items done and the items in all."""


def silent(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""
