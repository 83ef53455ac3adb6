"""Giving each of a task's functions its journal, and its part in sharing the task's calls."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from podreduce.cache.recording import Recording
from podreduce.errors import NothingLeft
from podreduce.job.mappers import Concurrent
from podreduce.job.side_inputs import SideInput
from podreduce.job.step import Origin, Step
from podreduce.workdir.counters import FunctionCounters
from podreduce.workdir.journals import Span
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.plan import Action
from podreduce.worker.context import TaskContext
from podreduce.worker.journal.budget import SLOW_SECONDS
from podreduce.worker.journal.folder import JournalFolder
from podreduce.worker.journal.journal import Journal
from podreduce.worker.journal.wrappers import JournalledCalls
from podreduce.worker.sharing.backup import SharedCalls
from podreduce.worker.sharing.claims import Claims, read_claims
from podreduce.worker.sharing.estimates import RecordCount
from podreduce.worker.sharing.owner import Follower, Owner

_LEAST_PAID_SECONDS = 0.5


class TaskJournals:
    """The journals of one attempt. `began` is when it began to load the job."""

    def __init__(
        self, context: TaskContext, manifest: Manifest, recording: Recording, began: float
    ) -> None:
        workdir, assignment = context.workdir, context.workdir.assignment
        self.span = Span()  # of the task's input
        self.has_used_old_code = False
        self._workdir, self._manifest, self._recording = workdir, manifest, recording
        self._is_first = not (assignment.attempt or assignment.epoch or context.is_restarted)
        self._claims = workdir.scratch.claims(
            manifest.stage.uid, assignment.epoch, assignment.index
        )
        self._functions = 0  # that have begun
        self._may_offer = assignment.may_offer
        self._began = began  # later by the time of the calls that a backup would only replay
        self._shared = None  # for a sharing backup, the number of the function that it shares
        if assignment.is_sharing:
            owners = (c.function for c in read_claims(workdir, self._claims) if c.is_owners)
            if (shared := max(owners, default=None)) is None:
                raise NothingLeft
            self._shared = shared

    @contextmanager
    def of(
        self,
        step: Step,
        action: Action,
        origin: Origin,
        sides: Mapping[str, SideInput],
        counters: FunctionCounters,
        count: RecordCount,
    ) -> Iterator[JournalledCalls | None]:
        """Surrounds one function's run. A sharing backup ends in here, with `NothingLeft`."""
        workdir, began, records = self._workdir, time.monotonic(), self._workdir.progress.records
        self._functions += 1
        journalled = 0.0
        if function := step.called(origin, is_reduce=action.kind == "reduce"):
            is_concurrent = action.kind == "map" and isinstance(step.mapper_for(origin), Concurrent)
            folder = JournalFolder(workdir, self._manifest, action, self.span, sides)
            stateful, is_vouched_for = None if is_concurrent else function, bool(step.depends_on)
            journal = Journal(
                workdir, folder, self._recording, counters, stateful, step.read, is_vouched_for
            )
            with self._opened(journal, counters, None if is_concurrent else count) as calls:
                yield calls
            is_shared = counters.function in counters.task.shared
            elapsed = time.monotonic() - began
            journalled = elapsed if is_shared else min(elapsed, journal.written_seconds)
        else:
            yield None
        self._began += journalled
        repeated = time.monotonic() - began - journalled
        calls_made = workdir.progress.records - records
        if repeated > max(_LEAST_PAID_SECONDS, SLOW_SECONDS * calls_made, journalled):
            self._may_offer = False  # each backup would pay for these slow calls again

    @contextmanager
    def _opened(
        self, journal: Journal, counters: FunctionCounters, count: RecordCount | None
    ) -> Iterator[JournalledCalls]:
        """`count` is None for calls that must not be shared."""
        workdir, assignment = self._workdir, self._workdir.assignment
        claims = Claims(workdir, self._claims, self._functions)
        if self._shared == self._functions:
            # The calls that were made under a claim belong to the records of that claim.
            journal.find_earlier(without={c.uid for c in read_claims(workdir, self._claims)})
        elif self._manifest.plan.cache or not self._is_first:
            journal.find_earlier()
        if self._shared == self._functions:
            calls: JournalledCalls = SharedCalls(workdir, journal, claims)
        elif assignment.backup:
            calls = JournalledCalls(journal, Follower(workdir, journal))
        elif self._may_offer and count:
            owner = Owner(workdir, journal, claims, counters, count, time.monotonic() - self._began)
            calls = JournalledCalls(journal, owner)
            if not self._is_first:
                owner.join_earlier_backups()
        else:
            calls = JournalledCalls(journal)
        if assignment.namespace and not (self._is_first or assignment.backup):
            journal.expect_late_segments()
        try:
            yield calls
            if isinstance(calls, SharedCalls):
                workdir.progress.leave()
                calls.make_calls()
                raise NothingLeft
        finally:
            workdir.progress.offering[0] = 0
            has_used_old_code = journal.close()
        if has_used_old_code:
            self.has_used_old_code = True
            counters.task.note(
                f"Two versions of the code ran: {counters.function} has kept calls from before "
                "it changed"
            )
