"""Progress bars, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield the `progress(stage, done, total)` callback that long library calls take."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    bars = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True))
    tasks: dict[str, TaskID] = {}

    def progress(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, total=total, completed=done)
        bars.update(tasks[stage], completed=done, total=total)

    with bars:
        yield progress
