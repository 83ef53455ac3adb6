"""`mr.emit` in a task. Pairs wait on disk, and are written once the task's own work is done."""

import threading
from typing import Any

from podreduce.errors import UndeclaredOutput
from podreduce.model.spool import Spool
from podreduce.results.keeping import Keeper
from podreduce.results.parts import PartWriter
from podreduce.workdir.files import TaskFiles
from podreduce.workdir.manifest import Plan
from podreduce.workdir.tally import counter_name
from podreduce.worker.context import Context


class NamedOutputs:
    def __init__(self, context: Context, plan: Plan, position: int, keeper: Keeper | None) -> None:
        self._context = context
        self._plan = plan
        self._position = position
        self._keeper = keeper
        self._spools = {
            name: Spool(folder=str(context.spill_folder)) for name in plan.named_outputs
        }
        self._lock = threading.Lock()

    def emit(self, name: str, key: Any, value: Any) -> None:
        if not isinstance(name, str) or name not in self._spools:
            raise UndeclaredOutput(name)
        with self._lock:
            self._spools[name].add((key, value))
        self._context.progress.tick()

    def write(self) -> dict[str, TaskFiles]:
        """A task that emitted nothing writes no file."""
        context, files = self._context, {}
        index, total = self._plan.number_among_all_tasks(context.assignment, self._position)
        context.progress.leave()
        for name, spool in self._spools.items():
            if spool.count:
                writer = PartWriter(context, self._plan, name, index, total, self._keeper)
                records, files[name] = writer.write(context.progress.ticking(spool))
                context.tally.built_in[f"{counter_name(context.assignment, 'emitted')}.{name}"] = (
                    records
                )
        return files
