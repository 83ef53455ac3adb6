"""What the supervisor hands to a task."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from podreduce.common.progress import Progress
from podreduce.io.inputs.fetching import lines_in
from podreduce.spec.protocol import Assignment
from podreduce.storage import Router
from podreduce.workdir.access import LocalFolders, Workdir
from podreduce.worker.profiling.board import Board
from podreduce.worker.profiling.sampler import Sampler, peak_memory

# A plan that cannot reach the store is most likely misconfigured, and a deletion must not hang.
_RETRY_TIMEOUT, _PLAN_RETRY_TIMEOUT, _PURGE_RETRY_TIMEOUT = 120, 20, 8

_TRANSFER_BYTES = 48 << 20  # chunks read ahead, and parts on their way up
_SMALLEST_BUFFER = 2 << 20


@dataclass(frozen=True)
class Crashes:
    """The records on which this attempt's process has died so far. They are counted from 1."""

    records: Collection[int] = ()  # each has killed it repeatedly
    batches: Collection[range] = ()  # some record in each has killed it
    stalls: Collection[int] = ()  # on these it was killed for making no progress


@dataclass(frozen=True)
class TaskContext:
    """The working folder, and the settings that only a task itself needs."""

    workdir: Workdir
    spec_json: str = ""  # only a plan is given it
    crashes: Crashes = field(default_factory=Crashes)
    is_restarted: bool = False  # its supervisor has started it before, and it crashed
    needs_whole_rows: bool = False  # the debugger shows columns that the map does not use
    # Its requests are no sign of progress. The debugger has none, since it writes nothing.
    background_store: Router | None = None
    board: Board | None = None  # where a supervisor looks for the task's measurements

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.workdir.progress, self.board)

    @cached_property
    def sort_bytes(self) -> int:
        """The memory for sorting: half of what the loaded code leaves. Users' code has the rest.

        It is measured once, as a task's functions take turns at using it.
        """
        left = self.workdir.assignment.memory - peak_memory()
        return max(_SMALLEST_BUFFER, (left - _TRANSFER_BYTES) // 2)


def open_workdir(
    assignment: Assignment,
    uid: str,
    folder: Path,
    progress: Progress | None = None,
    router: Callable[..., Router] = Router,
) -> Workdir:
    """`folder` is the attempt's own. `progress` is given if another process watches it."""
    progress = progress or Progress(lambda prefix: lines_in(store, prefix))
    store: Router = router(
        on_activity=progress.tick,
        retry_timeout=_retry_timeout(assignment),
        outwaits_limits=not assignment.purge,
    )
    return Workdir(store, assignment, uid, LocalFolders.made_in(folder), progress)


def _retry_timeout(assignment: Assignment) -> float:
    if assignment.purge:
        return _PURGE_RETRY_TIMEOUT
    return _PLAN_RETRY_TIMEOUT if assignment.kind == "plan" else _RETRY_TIMEOUT
