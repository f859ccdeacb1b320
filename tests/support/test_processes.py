import os
import signal

import pytest

from pakfs.support import processes
from pakfs.support.processes import forked_map


@pytest.fixture(autouse=True)
def three_workers(monkeypatch):
    monkeypatch.setattr(processes, "pool_size", lambda: 3)


@pytest.mark.linux
def test_results_come_in_order_from_several_processes():
    results = list(forked_map(lambda job: [(job, os.getpid())] * 2, range(10)))
    assert [job for job, _ in results] == sorted([*range(10)] * 2)
    assert len({pid for _, pid in results} - {os.getpid()}) == 3


def test_an_error_in_a_worker_is_raised():
    with pytest.raises(ZeroDivisionError):
        list(forked_map(lambda job: [1 / job], [2, 1, 0]))


@pytest.mark.linux
def test_a_killed_worker_is_an_error():
    with pytest.raises(OSError, match="was killed"):
        list(forked_map(lambda job: os.kill(os.getpid(), signal.SIGKILL), [1, 2]))
