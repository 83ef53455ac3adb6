"""The operator's clock, and how often it does things, in seconds."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Timing:
    """The operator's clock and intervals, which tests and the simulation replace."""

    now: Callable[[], float] = time.time  # the simulation has its own clock
    write: float = 1  # between status writes that only show progress
    resync: float = 20  # between lists of a running job's pods, in case the watch has gone silent
    idle_resync: float = 300  # the same, for a job that has ended or is suspended
    slow_start: float = 4  # before asking why a pod has not started
    namespace_check: float = 1.5  # a deleted namespace keeps its Roles for 5 s
    quota_lag: float = 4  # until a quota has surely noticed that a task has ended
    first_backoff: float = 0.25
    longest_backoff: float = 8
    stuck: float = 300  # a pass that takes this long fails the health check

    def backoff(self, failures: int) -> float:
        return min(self.first_backoff * 2.0 ** min(failures, 16), self.longest_backoff)
