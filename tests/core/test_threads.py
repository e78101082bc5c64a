import time
from threading import Barrier, Event

import numpy as np
import pytest

from pyrtemis.core.notices import FitWarning, gather_warnings, warn
from pyrtemis.core.threads import check_cancelled, in_threads


@pytest.mark.parametrize("n_threads", [1, 3, 100])
@pytest.mark.parametrize("n_items", [0, 1, 50])
def test_results_come_in_order(n_items, n_threads):
    assert in_threads(str, iter(range(n_items)), n_threads) == [str(i) for i in range(n_items)]


def test_threads_run_at_once_and_in_the_callers_context():
    together = Barrier(3, timeout=60)

    def work(i):
        together.wait()
        warn(FitWarning, f"cause {i}")
        return np.geterr()["divide"]

    with gather_warnings() as notices, np.errstate(divide="raise"):
        assert in_threads(work, range(3), 3) == ["raise"] * 3
    assert len(notices.causes) == 3


def test_the_first_items_error_is_raised_even_if_it_comes_last():
    failed = Event()

    def work(i):
        if i == 0:
            failed.wait(60)
            time.sleep(0.01)
            check_cancelled()
        failed.set()
        raise KeyError(i)

    with pytest.raises(KeyError, match="0"):
        in_threads(work, range(9), 2)


def test_an_error_cancels_later_items_and_their_own_threads_and_nothing_else():
    under_way, started, finished = Barrier(3, timeout=60), [], []

    def inner(i):
        started.append(i)
        under_way.wait()
        for _ in range(6000):
            check_cancelled()
            time.sleep(0.01)
        finished.append(i)

    def outer(i):
        if i == 0:
            under_way.wait()
            raise ArithmeticError
        in_threads(inner, range(9), 2)

    with pytest.raises(ArithmeticError):
        in_threads(outer, range(9), 2)
    assert (sorted(started), finished) == ([0, 1], [])
    assert in_threads(abs, [-1, -2], 2) == [1, 2]
