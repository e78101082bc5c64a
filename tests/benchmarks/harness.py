"""What a benchmark job is, and how it is timed."""

import gc
import math
import tracemalloc
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

from attrs import frozen

JOBS = []
SECONDS_TIMED_ONCE = 5
WRAPPED = 1 / 1.1
"""The target where pyrtemis only wraps a library: within 10% of it."""


@frozen(kw_only=True)
class Race:
    """One job, done by pyrtemis with its defaults and by each peer with its best settings.

    `agree(ours, theirs)` asserts that both computed the same answer.
    """

    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]
    agree: Callable[[object, object], None]


def job(name, target=2.0):
    """Register a function that makes the data and returns a `Race`."""

    def register(make):
        JOBS.append((name, target, make))
        return make

    return register


class Timed(NamedTuple):
    """What a peer in another program returns, so that its start is not counted."""

    seconds: float
    result: object


def timed(call):
    gc.collect()
    start = perf_counter()
    result = call()
    return result if isinstance(result, Timed) else (perf_counter() - start, result)


def run(race, budget):
    """The best time of each contestant. They take turns, so that a busy machine slows all alike."""
    calls = {"pyrtemis": race.ours, **race.peers}
    first = {name: timed(call) for name, call in calls.items()}
    for name in race.peers:
        race.agree(first["pyrtemis"][1], first[name][1])
    best = {name: seconds for name, (seconds, _) in first.items()}
    best["pyrtemis"] = math.inf  # It goes first, and so compiles for both sides.
    del first
    deadline, rounds = perf_counter() + budget, 0
    while rounds < 1 or (perf_counter() < deadline and rounds < 30):
        rounds += 1
        for name, call in calls.items():
            if best[name] == math.inf or best[name] < SECONDS_TIMED_ONCE:
                best[name] = min(best[name], timed(call)[0])
    return best


def peak_megabytes(call):
    """The peak of what Python and numpy allocate in this process during the call."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
