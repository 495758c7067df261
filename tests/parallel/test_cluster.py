import os
import socket
import time
from itertools import count, islice

import pytest
from loopback_cluster import Cluster

import hilum.parallel.cluster
from hilum import HilumError
from hilum.parallel.cluster import clustered


def test_results_come_in_order_from_both_workers_each_started_once(cluster):
    def start():
        started = os.getpid(), time.monotonic_ns()
        return lambda number: (time.sleep(0.02 * (number % 3)), number**2, started)

    _, squares, starts = zip(*clustered(start, range(31), cluster.address, chunk=2), strict=True)
    assert squares == tuple(number**2 for number in range(31))
    assert sorted(pid for pid, _ in set(starts)) == sorted(worker.pid for worker in cluster.workers)


def test_only_a_few_items_are_taken_ahead_and_the_scheduler_file_is_an_address(cluster):
    numbers = count()
    results = clustered(lambda: str, numbers, str(cluster.file))
    assert list(islice(results, 3)) == ["0", "1", "2"]
    results.close()
    assert next(numbers) < 20


def test_what_the_work_raises_reaches_the_caller(cluster):
    with pytest.raises(ValueError, match="seven"):
        list(clustered(lambda: int, ["1", "seven"], cluster.address))


def test_a_worker_that_is_killed_loses_nothing(cluster):
    found = []
    for number in clustered(lambda: lambda n: time.sleep(0.02) or n, range(40), cluster.address):
        found.append(number)
        if number == 10:
            cluster.kill_worker()
    assert found == list(range(40))


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "pigeon://127.0.0.1:{}"])
def test_an_address_that_does_not_answer_is_named(address, monkeypatch):
    monkeypatch.setattr(hilum.parallel.cluster, "ANSWER_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = address.format(silent.getsockname()[1])
        with pytest.raises(HilumError, match=f"no dask scheduler answers at {address}"):
            list(clustered(lambda: str, [1], address))


def test_a_scheduler_without_workers_and_one_that_is_lost_are_named(tmp_path, monkeypatch):
    empty = Cluster(tmp_path)

    def items():
        yield 1
        empty.close()

    try:
        monkeypatch.setattr(hilum.parallel.cluster, "NO_WORKER_SECONDS", 0)
        with pytest.raises(HilumError, match="no worker"):
            list(clustered(lambda: str, [1], empty.address))
        monkeypatch.setattr(hilum.parallel.cluster, "NO_WORKER_SECONDS", 600)
        monkeypatch.setattr(hilum.parallel.cluster, "ANSWER_SECONDS", 3)
        with pytest.raises(HilumError, match="was lost"):
            list(clustered(lambda: str, items(), empty.address))
    finally:
        empty.close()
