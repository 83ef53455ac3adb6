"""Reconstructing what happened to each attempt of a job.

No one source has it all. An attempt writes its own record to the store, but cannot record that it
was killed. Its pod shows that, but is soon deleted. The job's status says why the master stopped an
attempt, and lists the latest failures. The three are merged here, starting from the records.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import zip_longest

from podreduce.spec.metrics import Metrics
from podreduce.spec.names import WORK_KINDS, TaskKind
from podreduce.spec.protocol import FIRST_SHARING_ATTEMPT, Failure, Reason
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import FailedAttempt, JobStatus
from podreduce.spec.stops import AttemptId, StopReason, unpack_stops
from podreduce.workdir.counters import BuiltIn, of_a_finished_task
from podreduce.workdir.history import REFRESH_SECONDS, AttemptRecord

SILENCE_SECONDS = 3 * REFRESH_SECONDS
_VANISHED = Failure(Reason.DISRUPTED, "It vanished before it could record its end")
_STOP_SENTENCES: dict[str, str] = {
    StopReason.BEATEN: "Another attempt finished the task first",
    StopReason.MADE_WAY: "It made way for a task that had to run again",
    StopReason.STUCK: "Its pod did not start, and was replaced on another node",
    StopReason.PARALLELISM: "The job's parallelism was lowered",
    StopReason.NO_NODE: "It waited for a node, so it was made again with no node to avoid",
    StopReason.RESIZED: "The job's resources were edited while it waited for a node",
    StopReason.SUSPENDED: "The job was suspended",
    StopReason.WENT_BACK: "The job went back to an earlier point",
    StopReason.JOB_FAILED: "The job failed",
    StopReason.DELETED: "The job was deleted",
}


class Outcome(StrEnum):
    """The state of an attempt, as users see it."""

    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    LOST = "lost"  # with its pod or its node
    STOPPED = "stopped"  # by the master, which no longer needed it


@dataclass(slots=True, kw_only=True)
class AttemptView:
    """One attempt of a task, as the command and the dashboard show it."""

    uid: str  # or its name, if only the status remembers it
    name: str
    task: str
    number: int
    node: str | None
    started: float
    until: float  # when it ended, or was last known to be alive
    outcome: Outcome
    kind: TaskKind | None = None
    id: AttemptId | None = None  # None if only the status remembers it
    backup: bool = False
    is_sharing: bool = False  # a backup that makes some of its task's calls, and never finishes it
    retry: bool = False
    before_resume: bool = False
    failure: Failure | None = None
    stopped_because: str = ""
    has_started: bool = True
    sealing: str = ""  # for a seal, the kind of the tasks before it
    record: AttemptRecord | None = None

    @property
    def stage(self) -> int | None:
        return self.id.stage if self.id else None

    @property
    def round(self) -> int:
        return self.record.assignment.round if self.record else 0

    @property
    def index(self) -> int:
        return self.id.task if self.id else 0

    @property
    def caption(self) -> str:
        """What tells it from the other attempts of its task: `attempt 0`, or `backup 3`."""
        if self.is_sharing:
            return f"backup {self.number - FIRST_SHARING_ATTEMPT + 1}"
        return f"attempt {self.number}"

    @property
    def seconds(self) -> float:
        return max(0, self.until - self.started)

    @property
    def records_read(self) -> int:
        """The records that it has read, or has read so far if it has not succeeded."""
        if self.record is None:
            return 0
        if self.is_sharing:
            return self.record.records
        begun = self.record.values if self.kind == "reduce" else self.record.records
        return self.count("input_records") or begun

    @property
    def follows_a_pause(self) -> bool:
        assignment = self.record and self.record.assignment
        return bool(assignment and (assignment.resumed or assignment.revising))

    @property
    def may_have_a_log(self) -> bool:
        """False if it is known to have printed nothing, which saves a request for its log."""
        return not (self.record and self.record.ended and not self.record.log_bytes)

    @property
    def is_live(self) -> bool:
        return self.outcome in (Outcome.WAITING, Outcome.RUNNING)

    @property
    def went_wrong(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.LOST)

    @property
    def metrics(self) -> dict[str, Metrics]:
        """By function. An attempt that has not succeeded has those of its last look."""
        if (record := self.record) is None:
            return {}
        if self.outcome is Outcome.SUCCEEDED:
            timed = record.details.seconds if record.details else {}
            sampled = {name: Metrics(seconds=each) for name, each in timed.items()} | record.metrics
            return {f: of_a_finished_task(record.counters, f, each) for f, each in sampled.items()}
        return record.metrics

    def count(self, quantity: BuiltIn) -> int:
        if self.record is None:
            return 0
        # A task of a branch begins with another function than the one that it is named after.
        timed = self.record.details.seconds if self.record.details else {}
        function = next(iter(timed), self.record.assignment.function)
        return self.record.counters.get(f"{function}.{quantity}", 0)

    def stop(self, because: str) -> None:
        self.outcome, self.failure, self.stopped_because = Outcome.STOPPED, None, because

    def fail(self, failure: Failure) -> None:
        self.outcome = Outcome.LOST if failure.reason == Reason.DISRUPTED else Outcome.FAILED
        self.failure = failure


def reconstruct_attempts(
    records: Iterable[AttemptRecord],
    pods: Mapping[str, AttemptView] | None,
    status: JobStatus,
    now: float,
    deleted_at: float | None = None,
) -> list[AttemptView]:
    """Returns the job's attempts in order of start.

    `pods` has the attempts that pods show, by UID. It is None for a local run, in which an attempt
    counts as lost once its record is stale.
    """
    by_uid = {uid: replace(pod) for uid, pod in (pods or {}).items()}
    for record in records:
        attempt = _from_record(record)
        if not record.ended:
            _settle_unended(attempt, pods, status, now)
        by_uid[record.uid] = attempt
    attempts = sorted(by_uid.values(), key=_start)
    attempts = sorted(attempts + _apply_failures(attempts, status.failures), key=_start)

    stops = unpack_stops(status.checkpoint.stops)
    by_task = defaultdict(list)
    sealed = {(a.stage or 0) + 1: a.kind or "" for a in attempts if a.kind in WORK_KINDS}
    for attempt in attempts:
        _apply_stop(attempt, stops.get(attempt.id) if attempt.id else None)
        # Kubernetes may delete the pods before the master has recorded why.
        if (
            deleted_at
            and attempt.outcome is Outcome.LOST
            and attempt.until > deleted_at - SILENCE_SECONDS
        ):
            attempt.stop(_STOP_SENTENCES[StopReason.DELETED])
        if attempt.kind == "seal":
            attempt.sealing = sealed.get(attempt.stage or 0, "")
        if attempt.is_sharing:
            _excuse(attempt)
        else:
            by_task[attempt.task, attempt.stage].append(attempt)
        if attempt.id and attempt.id.epoch < status.checkpoint.resumed_epoch:
            attempt.before_resume = True
    resumes = [attempt.started for attempt in attempts if attempt.follows_a_pause]
    for siblings in by_task.values():
        if pods is None:
            _mark_interrupted(siblings, status)
        _mark_retries(siblings, resumes)
    return attempts


def _start(attempt: AttemptView) -> float:
    return attempt.started


def _from_record(record: AttemptRecord) -> AttemptView:
    assignment = record.assignment
    attempt = AttemptView(
        uid=record.uid,
        name=assignment.name,
        task=assignment.task,
        number=assignment.attempt,
        node=record.node,
        started=record.started,
        until=record.updated,
        outcome=Outcome.SUCCEEDED,
        kind=assignment.kind,
        id=assignment.id,
        backup=assignment.backup,
        is_sharing=assignment.is_sharing,
        record=record,
    )
    if record.failure:
        attempt.fail(record.failure)
    return attempt


def _settle_unended(
    attempt: AttemptView, pods: Mapping[str, AttemptView] | None, status: JobStatus, now: float
) -> None:
    if pods is None and _is_wanted(attempt, status) and now - attempt.until < SILENCE_SECONDS:
        attempt.outcome, attempt.until = Outcome.RUNNING, max(attempt.until, now)
    elif pod := (pods or {}).get(attempt.uid):
        attempt.outcome = Outcome.RUNNING if pod.is_live else pod.outcome
        attempt.until, attempt.failure = max(attempt.until, pod.until), pod.failure
    else:
        attempt.fail(_VANISHED)


def _is_wanted(attempt: AttemptView, status: JobStatus) -> bool:
    checkpoint = status.checkpoint
    if attempt.stage == checkpoint.stage:
        return not status.ended and attempt.index not in IndexSet.parse(checkpoint.done)
    return (attempt.stage or 0) > checkpoint.stage  # the stored status lags a little


def _apply_failures(
    attempts: Sequence[AttemptView], failures: Sequence[FailedAttempt]
) -> list[AttemptView]:
    """Applies the failures that the status lists, since an attempt cannot record every cause.

    Returns new views for the failed attempts that have neither a record nor a pod.
    """
    by_name = {attempt.name: attempt for attempt in attempts}  # the latest of each name
    unrecorded = []
    for listed in failures:
        ended = listed.time.timestamp()
        attempt = by_name.get(listed.pod)
        if attempt is None:
            attempt = AttemptView(
                uid=listed.pod,
                name=listed.pod,
                task=listed.task,
                number=listed.attempt,
                node=listed.node,
                started=ended,
                until=ended,
                outcome=Outcome.FAILED,
            )
            unrecorded.append(attempt)
        attempt.until = max(attempt.started, ended) if attempt.is_live else attempt.until
        attempt.fail(Failure(listed.reason, listed.message))
        attempt.before_resume = listed.before_resume
    return unrecorded


def _apply_stop(attempt: AttemptView, reason: str | None) -> None:
    """Marks an attempt as stopped, unless it ended by itself before the master could stop it."""
    if attempt.failure and attempt.failure.reason == Reason.TOO_EARLY:
        attempt.stop("It gave up waiting for the last tasks")
    elif attempt.failure and attempt.failure.reason == Reason.SCHEMA_WIDENED:
        attempt.stop(f"{attempt.failure.message}, so their tasks run again")
    elif reason and (attempt.is_live or attempt.outcome is Outcome.LOST):
        attempt.stop(_STOP_SENTENCES.get(reason, reason))


def _excuse(backup: AttemptView) -> None:
    """A sharing backup never counts as failed, since the task's own attempt makes what it left."""
    if backup.outcome is Outcome.FAILED:
        backup.stop(f"It left the rest to the task's own attempt, after {backup.failure}")
    elif backup.outcome is Outcome.LOST:  # the status does not say which
        backup.stop("It was no longer needed, or it was disrupted")


def _mark_interrupted(siblings: Sequence[AttemptView], status: JobStatus) -> None:
    """Marks as stopped, not lost, the attempts that ended with an interrupted local run."""
    listed = {failure.pod for failure in status.failures}
    for attempt, following in zip_longest(siblings, siblings[1:]):
        is_over = attempt.before_resume or status.phase == "Failed"
        was_replaced = following and following.before_resume == attempt.before_resume
        if (
            attempt.outcome is Outcome.LOST
            and is_over
            and not (was_replaced or attempt.name in listed)
        ):
            attempt.stop("The run was interrupted")


def _mark_retries(siblings: Sequence[AttemptView], resumes: Sequence[float]) -> None:
    """A retry follows a failure of its task, or the loss of its results. New code is neither."""
    # An attempt's number does not tell whether it is a retry. Numbers jump after a rollback,
    # and in the records of release 0.2 a seal that was stopped has used up a number.
    first = siblings[0]
    is_due = first.number > 0 and first.kind != "seal" and not (first.id and first.id.epoch)
    for attempt, following in zip_longest(siblings, siblings[1:]):
        attempt.retry = is_due and not attempt.backup
        if attempt.outcome is Outcome.SUCCEEDED and following:
            was_resumed = any(attempt.started < at <= following.started for at in resumes)
            was_resumed |= following.before_resume != attempt.before_resume
            is_due = not (was_resumed or attempt.kind == "plan")
        elif attempt.outcome is not Outcome.STOPPED:  # a plan that refuses new code is not repeated
            is_due = not (attempt.record and attempt.record.assignment.revising)
