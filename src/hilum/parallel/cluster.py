"""Spreading work over the workers of a dask.distributed scheduler, which share this machine's storage."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from hilum.errors import HilumError, needs_extra
from hilum.parallel.threads import Item, Result

if TYPE_CHECKING:
    from distributed import Client, Future

ANSWER_SECONDS = 10
"""How long a scheduler may take to answer."""
NO_WORKER_SECONDS = 600
"""How long a scheduler may be without workers, which may still be in a batch system's queue."""

_AHEAD = 4  # tasks in hand for each of the workers' threads
_JOBS_KEPT = 4  # a client that is killed cannot tell the workers to forget its job

_started: dict[str, Callable[[Any], Any]] = {}
_starting = Lock()


def clustered(
    start: Callable[[], Callable[[Item], Result]], items: Iterable[Item], address: str, *, chunk: int = 1
) -> Iterator[Result]:
    """`map(start(), items)` on a scheduler's workers, in order, only a few items ahead of the caller.

    `address` is `tcp://HOST:PORT`, or the file that `dask scheduler --scheduler-file` wrote.
    `start` travels with each task of `chunk` items, so it should be small and hold only absolute paths.
    Each worker calls it once, and shares the function among its threads. A lost worker's items are
    done again elsewhere, so doing one twice must do no harm. What the function raises is raised here.
    """
    job, remaining = uuid.uuid4().hex, iter(items)
    pending: deque[Future] = deque()
    with _connect(address) as client:
        try:
            threads, counted = 0, 0.0
            for some in iter(lambda: list(islice(remaining, chunk)), []):
                if not threads or time.monotonic() > counted + 1:
                    threads, counted = _threads(client, address), time.monotonic()
                pending.append(client.submit(_work, job, start, some, pure=False))
                while len(pending) > _AHEAD * max(threads, 1):
                    yield from _result(client, pending.popleft(), address)
            while pending:
                yield from _result(client, pending.popleft(), address)
        finally:
            if client.status == "running":
                with suppress(OSError, CancelledError):
                    client.cancel(list(pending))
                    client.run(_forget, job, on_error="ignore")


def _connect(address: str) -> "Client":
    with needs_extra("cluster"):
        from distributed import Client

    place: dict[str, Any] = {"scheduler_file" if Path(address).is_file() else "address": address}
    try:
        return Client(**place, timeout=ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        raise HilumError(
            f"no dask scheduler answers at {address}. Give tcp://HOST:PORT as `dask scheduler` prints it, "
            "or the file that its --scheduler-file wrote"
        ) from error


def _threads(client: "Client", address: str) -> int:
    if client.status == "running":
        with suppress(OSError, CancelledError):
            return sum(client.nthreads().values())
    raise HilumError(f"the dask scheduler at {address} was lost")


def _result(client: "Client", task: "Future", address: str) -> list[Any]:
    from distributed import KilledWorker, wait

    worker_seen = time.monotonic()
    while not task.done():
        with suppress(TimeoutError, CancelledError), client.as_current():
            wait(task, timeout=1)
        if task.done() or _threads(client, address):
            worker_seen = time.monotonic()
        elif time.monotonic() > worker_seen + NO_WORKER_SECONDS:
            raise HilumError(f"the dask scheduler at {address} has had no worker for {NO_WORKER_SECONDS} s")
    try:
        return task.result()
    except KilledWorker as error:
        raise HilumError("one task ended every worker that tried it; they may need more memory") from error
    except CancelledError as error:
        raise HilumError(f"the dask scheduler at {address} was lost, or dropped the work") from error


def _work(job: str, start: Callable[[], Callable[[Item], Result]], items: list[Item]) -> list[Result]:
    with _starting:
        function = _started.pop(job, None) or start()
        _started[job] = function  # the last used come last
        for stale in list(_started)[:-_JOBS_KEPT]:
            del _started[stale]
    return [function(item) for item in items]


def _forget(job: str) -> None:
    _started.pop(job, None)
