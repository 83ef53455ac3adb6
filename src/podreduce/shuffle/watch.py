"""What both cores notice about users' functions: that they are alive, and how they read values."""

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, Self

# Goes up for each value that a function takes and each pair that it gives. A task points it at
# the memory that its supervisor watches.
pulse = memoryview(bytearray(8)).cast("Q")

# Code that uses these reads `values` a stretch at a time, and ends on a pass that finds nothing.
_STRETCH_READERS = frozenset({"islice", "takewhile", "batched", "zip", "zip_longest"})

_later_passes: dict[tuple[CodeType, int], bool] = {}  # by line: whether all found nothing


def note_later_pass(is_used_up: bool, depth: int = 1) -> None:
    """The function at that depth of the stack has begun to loop over a key's values again."""
    frame = sys._getframe(depth)
    line = (frame.f_code, frame.f_lineno)
    _later_passes[line] = is_used_up and _later_passes.get(line, True)


def take_empty_passes() -> list[tuple[str, int]]:
    """The files and lines that went over `values` again and never found one."""
    lines = [
        (code.co_filename, line)
        for (code, line), found_nothing in _later_passes.items()
        if found_nothing and _STRETCH_READERS.isdisjoint((*code.co_names, *code.co_varnames))
    ]
    _later_passes.clear()
    return lines


class Values:
    """A key's values, which can be read once."""

    def __init__(self, step: Callable[[], Any]) -> None:
        self._step = step
        self._was_begun = self._is_used_up = False

    def __iter__(self) -> Self:
        if self._was_begun:
            note_later_pass(self._is_used_up, depth=2)
        self._was_begun = True
        return self

    def __next__(self) -> Any:
        pulse[0] += 1
        try:
            return self._step()
        except StopIteration:
            self._is_used_up = True
            raise


def set_pulse(cell: memoryview, /) -> None:
    global pulse
    pulse = cell
