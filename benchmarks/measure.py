"""Timing of jobs, and the result of a comparison."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """The cost of one job in hepshap and in a peer. Lower is better."""

    job: str
    peer: str
    cost: float
    peer_cost: float
    unit: str
    target: float | None = None

    @property
    def ratio(self) -> float:
        return self.peer_cost / self.cost


def measure_min_time(
    job: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.process_time
) -> float:
    """Return the fewest seconds that `job` took, by default in CPU time."""
    times = []
    for _ in range(repeats):
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)
