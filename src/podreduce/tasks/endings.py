"""Ways for an attempt to end that the master treats specially."""

from collections.abc import Iterable

from podreduce.spec.ranges import IndexSet


class OutputLost(Exception):
    """What earlier tasks made is gone or damaged, so they must run again."""

    def __init__(self, message: str, tasks: Iterable[int]) -> None:
        super().__init__(message)
        self.tasks = str(IndexSet(tasks))


class TooEarly(Exception):
    """A seal that started before the last tasks ended has waited long enough."""


class ProgramFailed(Exception):
    """A streaming program ended badly. The message says how."""
