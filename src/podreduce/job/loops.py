"""When a loop of `job.repeat` ends."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from podreduce.common.messages import listed
from podreduce.errors import JobError
from podreduce.spec.limits import MAX_ROUNDS

COMPONENTS_COUNTER = "components.moved"  # ends the loop of `mr.components`


class Loop(NamedTuple):
    """One loop of a job. Its body is the steps after its own, up to `last`."""

    start: int  # the step whose pairs the first round gets
    end: int  # the step whose pairs the next round gets: the last, or a loop that ends with it
    last: int
    rounds: int  # `times`, or `at_most`
    until_zero: str | None

    def described(self) -> str:
        if self.until_zero is None:
            return f"{self.rounds:,} times" if self.rounds > 1 else "once"
        return f"until {self.until_zero} is zero, at most {self.rounds:,} times"

    def is_over(self, finished: int, counted: Mapping[str, int]) -> bool:
        """`counted` is what the last of the finished rounds added to the counters."""
        if self.until_zero is None:
            return finished >= self.rounds
        return counted.get(self.until_zero, 0) <= 0

    def not_converged(self, name: str, finished: int, counted: Mapping[str, int]) -> JobError:
        return JobError(
            "NotConverged",
            f"The loop {name} has not converged in {finished:,} rounds: the last one still raised "
            f"the counter {self.until_zero!r} by {counted[str(self.until_zero)]:,}.",
        )

    def warnings(self, name: str, finished: int, counted: Mapping[str, int]) -> list[str]:
        """A counter's name with a typo in it would end the loop at once."""
        if finished > 1 or self.until_zero is None or self.until_zero in counted or not counted:
            return []
        return [
            f"The loop {name} ended after one round, which never counted {self.until_zero!r}. It "
            f"counted {listed(list(map(repr, counted)))}."
        ]


def checked_rounds(times: object, until_zero: object, at_most: object) -> int:
    if (times is None) == (until_zero is None) or (until_zero is None) != (at_most is None):
        raise TypeError("repeat takes either times=N, or until_zero=COUNTER and at_most=N")
    if until_zero is not None and not (until_zero and isinstance(until_zero, str)):
        raise TypeError(f"until_zero is the name of a counter, not {until_zero!r}")
    if re.fullmatch(r"(.+\.)?(map|reduce)\.(in|out)put_\w+", str(until_zero)):
        raise ValueError(f"until_zero takes a counter that mr.count raises, not {until_zero!r}")
    name, rounds, least = ("at_most", at_most, 1) if until_zero else ("times", times, 0)
    if not (isinstance(rounds, int) and least <= rounds <= MAX_ROUNDS):
        raise ValueError(f"{name} must be from {least} to {MAX_ROUNDS:,}, not {rounds!r}")
    return rounds
