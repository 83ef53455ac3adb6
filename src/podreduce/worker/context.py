"""What one attempt has to work with."""

import posixpath
import resource
import sys
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

from podreduce.common.messages import shortened
from podreduce.common.progress import Place, Progress
from podreduce.io.inputs.fetching import lines_in
from podreduce.spec.protocol import Assignment
from podreduce.storage import Router
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import BuiltIn, Counters
from podreduce.workdir.upload_cache import UploadCache, upload_cache_folder

# A plan that cannot reach the store is most likely misconfigured, and a deletion must not hang.
_RETRY_TIMEOUT, _PLAN_RETRY_TIMEOUT, _PURGE_RETRY_TIMEOUT = 120, 20, 8

_TRANSFER_BYTES = 48 << 20  # chunks read ahead, and parts on their way up
_SMALLEST_BUFFER = 2 << 20
_LONGEST_EXAMPLE = 200


class Context:
    def __init__(
        self,
        assignment: Assignment,
        uid: str,
        folder: Path,
        *,
        spec_json: str = "",
        progress: Progress | None = None,
        crashed_on: Collection[int] = (),
        suspects: Collection[range] = (),
        router: Callable[..., Router] = Router,
        needs_whole_rows: bool = False,
    ) -> None:
        self.assignment = assignment
        self.uid = uid
        self.spec_json = spec_json  # only a plan is given it
        self.progress = progress or Progress()
        self.crashed_on = crashed_on  # records, counted from 1, that keep killing the process
        self.suspects = suspects  # runs of records, of which some record killed it
        self.needs_whole_rows = needs_whole_rows
        self.store = router(
            on_activity=self._on_activity,
            retry_timeout=_retry_timeout(assignment),
            outwaits_limits=not assignment.purge,
        )
        self.progress.count_lines = partial(lines_in, self.store)
        self.workdir = Workdir(self.store, assignment, uid)
        self.scratch = self.workdir.scratch
        self.counters = Counters()
        self.function = assignment.function  # that is running, and that counts go to
        self._buffer_bytes = 0

        self.folder = folder
        self.code_folder = folder / "code"  # users' code runs in it
        self.packages_folder = folder / "packages"  # the job's requirements, if it has any
        self.spill_folder = folder / "spills"
        self.code_folder.mkdir(parents=True)
        self.spill_folder.mkdir()

        self.guard: Callable[[], None] = lambda: None  # forbids store requests, by raising
        self.subject: Callable[[], str | None] = lambda: None  # the record or key, for messages
        self.whole_row: Callable[[Place], Any] | None = None  # if the map gets only some columns

    def _on_activity(self) -> None:
        self.progress.tick()
        self.guard()

    def kept(self) -> UploadCache:
        root = posixpath.dirname(self.scratch.folder)
        return UploadCache(self.store, upload_cache_folder(root, self.assignment.namespace))

    def count(self, quantity: BuiltIn, amount: int, example: str | None = None) -> None:
        name = f"{self.function}.{quantity}"
        if example is not None:
            self.counters.examples.setdefault(name, shortened(example, _LONGEST_EXAMPLE))
        self.counters.built_in[name] = self.counters.built_in.get(name, 0) + amount

    def count_requests(self) -> None:
        """Call it last. It counts the request that stores the receipt too."""
        self.function = self.assignment.function
        if self.store.requests:
            self.count("store_requests", self.store.requests + 1)

    def buffer_bytes(self) -> int:
        """The memory for sorting: half of what the loaded code leaves. Users' code has the rest.

        It is measured once, as a task's functions take turns at using it.
        """
        if not self._buffer_bytes:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            left = self.assignment.memory - (peak if sys.platform == "darwin" else peak * 1024)
            self._buffer_bytes = max(_SMALLEST_BUFFER, (left - _TRANSFER_BYTES) // 2)
        return self._buffer_bytes


def _retry_timeout(assignment: Assignment) -> float:
    if assignment.purge:
        return _PURGE_RETRY_TIMEOUT
    return _PLAN_RETRY_TIMEOUT if assignment.kind == "plan" else _RETRY_TIMEOUT
