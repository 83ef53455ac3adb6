"""Watching a user's function: that it is making progress, and that it reads its values only once.

One call of reduce can run for a long time on a hot key. So that the task does not look stuck, a
counter goes up for each value that a function reads and each pair that it yields.
"""

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, Self

from podreduce.common.progress import Progress
from podreduce.shuffle import core
from podreduce.shuffle.single_pass import check_later_pass

# A task points this counter at the memory that its supervisor watches.
pulse = memoryview(bytearray(8)).cast("Q")


class Values:
    """An iterator over a key's values that refuses a second pass, as the C core's own does."""

    def __init__(self, step: Callable[[], Any]) -> None:
        self._step = step
        self._latest_pass: tuple[CodeType, int] | None = None
        self._is_used_up = False

    def __iter__(self) -> Self:
        if not self._latest_pass or check_later_pass(*self._latest_pass, self._is_used_up, depth=2):
            frame = sys._getframe(1)
            self._latest_pass = frame.f_code, frame.f_lasti
        return self

    def __next__(self) -> Any:
        pulse[0] += 1
        try:
            return self._step()
        except StopIteration:
            self._is_used_up = True
            raise


def report_progress_to(progress: Progress) -> None:
    """From now on, each value that is read and each pair that is yielded counts as progress."""
    global pulse
    pulse = progress.ticks
    core.set_pulse(progress.ticks)
