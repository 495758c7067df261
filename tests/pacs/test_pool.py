import time
from itertools import count
from types import SimpleNamespace

import pytest

from hilum.errors import HilumError
from hilum.pacs import pool
from hilum.pacs.errors import Unreachable
from hilum.pacs.pool import ArchivePool
from hilum.parallel import threaded


def numbered(size, rate=None):
    numbers = count()
    return ArchivePool(lambda: SimpleNamespace(number=next(numbers)), size, rate)


def test_it_makes_do_with_the_one_connection_that_a_pacs_takes():
    def request(archive):
        if archive.number:
            raise Unreachable("PACS", "local limit exceeded")
        return archive.number

    connections = numbered(4)
    assert list(threaded(connections.call, [request] * 20, 4)) == [0] * 20


def test_a_pacs_that_has_answered_is_waited_for_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(pool, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(pool, "PATIENCE", 0.05)
    connections, up = numbered(1), iter([True, False, False, True])

    def request(archive):
        if not next(up, False):
            raise Unreachable("PACS", "Connection refused")
        return "answer"

    assert [connections.call(request) for _ in range(2)] == ["answer"] * 2
    for _ in range(2):
        with pytest.raises(HilumError, match="PACS cannot be reached"):
            connections.call(request)


def test_the_rate_holds_over_all_threads():
    connections, start = numbered(4, rate=3000), time.monotonic()
    list(threaded(lambda _: connections.pace(), range(11), 4))
    assert time.monotonic() - start >= 0.2
