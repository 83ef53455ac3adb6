"""`mr.emit` in a task. Pairs wait on disk, and are written once the function's work is done."""

import threading
from typing import Any

from podreduce.common.spool import Spool
from podreduce.errors import FilledOutput, UndeclaredOutput
from podreduce.workdir.access import Workdir
from podreduce.workdir.plan import Plan


class NamedOutputs:
    """What one function has emitted so far, by output."""

    def __init__(self, workdir: Workdir, plan: Plan) -> None:
        self._progress = workdir.progress
        self._filled = {name for step in plan.steps for name in step.outputs if name}
        self._spools = {
            name: Spool(folder=str(workdir.local.spills))
            for name in plan.named_outputs
            if name not in self._filled
        }
        self._lock = threading.Lock()
        self._drops = plan.code.until is not None
        self.dropped: set[str] = set()  # the outputs that a job with `until` does not write

    def emit(self, name: str, key: Any, value: Any) -> None:
        if self._drops:
            self.dropped.add(str(name))
            return
        if not isinstance(name, str) or name not in self._spools:
            is_filled = isinstance(name, str) and name in self._filled
            raise FilledOutput(name) if is_filled else UndeclaredOutput(name)
        with self._lock:
            self._spools[name].add((key, value))
        self._progress.tick()

    def emitted(self) -> list[tuple[str, Spool]]:
        """A function that emitted nothing to an output writes no file there."""
        return [(name, spool) for name, spool in self._spools.items() if spool.count]
