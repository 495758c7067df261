from threading import Event

import pytest

import hilum.parallel.threads
from hilum.parallel import cores, threaded


@pytest.mark.parametrize(("quota", "expected"), [("150000 100000", 2), ("max 100000", 8), ("1600 100", 8)])
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, quota, expected):
    (tmp_path / "cpu.max").write_text(quota + "\n")
    monkeypatch.setattr(hilum.parallel.threads, "_CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert cores() == expected


def test_ending_early_aborts_the_calls_under_way_and_begins_no_other():
    aborted, begun = Event(), []

    def work(number):
        begun.append(number)
        return number and aborted.wait(60)

    results = threaded(work, range(99), 1, ahead=8, abort=aborted.set)
    next(results)
    results.close()
    assert aborted.is_set() and begun in ([0], [0, 1])
