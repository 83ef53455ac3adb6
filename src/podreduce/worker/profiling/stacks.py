"""Telling from a thread's stack what the task is doing, and at which of the user's lines.

The innermost call that is the user's, or that is in one of the modules below, decides. A library or
the store works for whoever has called it.
"""

import dis
import os
from collections.abc import Sequence
from functools import cache
from types import CodeType

from podreduce.common.frames import CARRIED, OUR_FOLDER
from podreduce.common.messages import encodable, shortened
from podreduce.spec.metrics import Activity

Stack = Sequence[tuple[CodeType, int, int]]  # each call's code, offset and line; innermost first

_MODULES: dict[Activity, tuple[str, ...]] = {
    "waiting": ("storage/backoff", "worker/functions/rate", "worker/sharing/claims"),
    "reading": ("io/inputs/reading", "worker/records/pairs"),
    "writing": (
        "io/formats/writing",
        "shuffle/unsorted",
        "worker/journal/outbox",
        "worker/records/parts",
        "worker/records/named_outputs",
        "worker/records/writer",
    ),
    "shuffle": ("shuffle/", "worker/records/partitions", "worker/functions/joins"),
    "function": ("worker/functions/", "job/aggregate", "job/union_find", "client/api/components"),
}
_RESUME = dis.opmap["RESUME"]
_LONGEST_LINE = 200


class StackReader:
    """Reads the stacks of one task. The paths of the user's files begin with one of `roots`."""

    def __init__(self, roots: Sequence[str]) -> None:
        self._roots = roots
        self._kind_of = cache(self._look_up)

    def read(self, stack: Stack, is_hot: bool = False) -> tuple[Activity | None, str | None]:
        """The activity, and the user's line if the stack is in one.

        Python lets the sampler in as a function is entered. With `is_hot`, the calls are so short
        that the time before that was spent in our C code, and not on the user's last line.
        """
        for depth, (code, offset, line) in enumerate(stack):
            activity, file = self._kind_of(code.co_filename)
            if file and not (is_hot and depth == 0 and code.co_code[offset] == _RESUME):
                return "function", shortened(f"{file}:{line} in {code.co_name}", _LONGEST_LINE)
            if activity:
                is_a_shuffle = code.co_name == "write_partitions"
                return "shuffle" if is_a_shuffle else activity, None
        return None, None

    def _look_up(self, path: str) -> tuple[Activity | None, str]:
        """One of our activities, or else the file's name if it is the user's."""
        if path.startswith(OUR_FOLDER):
            module = path.removeprefix(OUR_FOLDER)
            return next((a for a, names in _MODULES.items() if module.startswith(names)), None), ""
        for root in self._roots:
            if path.startswith(root):
                return None, encodable(path[len(os.path.dirname(root)) + 1 :])
        return None, path.strip("<>") if CARRIED.fullmatch(path) else ""
