"""Ways for an attempt to end that the master treats specially."""

from collections.abc import Iterable

from podreduce.spec.ranges import IndexSet

_LONGEST_RANGES = 600


class OutputLost(Exception):
    """What earlier tasks made is gone or damaged, so they must run again."""

    def __init__(self, message: str, tasks: Iterable[int]) -> None:
        super().__init__(message)
        indexes = sorted(tasks)
        self.tasks = str(IndexSet(indexes))
        if len(self.tasks) > _LONGEST_RANGES:  # it must fit a report; running more again is safe
            self.tasks = f"{indexes[0]}-{indexes[-1]}"


class TooEarly(Exception):
    """A seal that started before the last tasks ended has waited long enough."""


class ProgramFailed(Exception):
    """A streaming program ended badly. The message says how."""
