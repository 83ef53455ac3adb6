"""What became of each attempt, pieced together from its record, its pod and the job's status."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from podreduce.spec.names import TaskKind
from podreduce.spec.protocol import Failure, Reason
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import FailedAttempt, JobStatus
from podreduce.tasks.counters import BuiltIn, counter_name
from podreduce.tasks.history import REFRESH_SECONDS, AttemptRecord

SILENCE_SECONDS = 3 * REFRESH_SECONDS
_CLOCK_SKEW_SECONDS = 1
_VANISHED = Failure(Reason.DISRUPTED, "It vanished before it could record its end")


class Outcome(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    LOST = "lost"  # with its pod or its node
    STOPPED = "stopped"  # by the master, which no longer needed it


@dataclass(slots=True, kw_only=True)
class Attempt:
    uid: str  # or its name, if only the status remembers it
    name: str
    task: str
    number: int
    node: str | None
    started: float
    until: float  # its end, or the last that is known of it
    outcome: Outcome
    kind: TaskKind | None = None
    stage: int | None = None
    index: int = 0
    backup: bool = False
    retry: bool = False
    failure: Failure | None = None
    record: AttemptRecord | None = None

    @property
    def seconds(self) -> float:
        return max(0, self.until - self.started)

    @property
    def is_live(self) -> bool:
        return self.outcome in (Outcome.WAITING, Outcome.RUNNING)

    @property
    def went_wrong(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.LOST)

    def count(self, quantity: BuiltIn) -> int:
        if self.record is None:
            return 0
        return self.record.counters.get(counter_name(self.record.assignment, quantity), 0)

    def fail(self, failure: Failure) -> None:
        self.outcome = Outcome.LOST if failure.reason == Reason.DISRUPTED else Outcome.FAILED
        self.failure = failure


def piece_together(
    records: Iterable[AttemptRecord],
    pods: Mapping[str, Attempt] | None,
    status: JobStatus,
    now: float,
) -> list[Attempt]:
    """`pods` is what the pods show, by UID. A local run has none, and is judged by silence."""
    by_uid = {uid: replace(pod) for uid, pod in (pods or {}).items()}
    for record in records:
        attempt = _from_record(record)
        if not record.ended:
            _settle_unended(attempt, pods, status, now)
        by_uid[record.uid] = attempt
    attempts = sorted(by_uid.values(), key=_start)
    attempts = sorted(attempts + _apply_failures(attempts, status.failures), key=_start)

    by_task = defaultdict(list)
    for attempt in attempts:
        by_task[attempt.task, attempt.stage].append(attempt)
    listed = {failure.pod for failure in status.failures}
    for siblings in by_task.values():
        for attempt in siblings:
            if attempt.name not in listed and _was_stopped(attempt, siblings, status):
                attempt.outcome, attempt.failure = Outcome.STOPPED, None
        _mark_retries(siblings)
    return attempts


def _start(attempt: Attempt) -> float:
    return attempt.started


def _from_record(record: AttemptRecord) -> Attempt:
    assignment = record.assignment
    attempt = Attempt(
        uid=record.uid,
        name=assignment.name,
        task=assignment.task,
        number=assignment.attempt,
        node=record.node,
        started=record.started,
        until=record.updated,
        outcome=Outcome.SUCCEEDED,
        kind=assignment.kind,
        stage=assignment.stage,
        index=assignment.index,
        backup=assignment.backup,
        record=record,
    )
    if record.failure:
        attempt.fail(record.failure)
    return attempt


def _settle_unended(
    attempt: Attempt, pods: Mapping[str, Attempt] | None, status: JobStatus, now: float
) -> None:
    if pods is None and _is_wanted(attempt, status) and now - attempt.until < SILENCE_SECONDS:
        attempt.outcome, attempt.until = Outcome.RUNNING, max(attempt.until, now)
    elif pod := (pods or {}).get(attempt.uid):
        attempt.outcome = Outcome.RUNNING if pod.is_live else pod.outcome
        attempt.until, attempt.failure = max(attempt.until, pod.until), pod.failure
    else:
        attempt.fail(_VANISHED)


def _is_wanted(attempt: Attempt, status: JobStatus) -> bool:
    checkpoint = status.checkpoint
    if attempt.stage == checkpoint.stage:
        return not status.ended and attempt.index not in IndexSet.parse(checkpoint.done)
    return (attempt.stage or 0) > checkpoint.stage  # the stored status lags a little


def _apply_failures(
    attempts: Sequence[Attempt], failures: Sequence[FailedAttempt]
) -> list[Attempt]:
    """The master knows causes that an attempt cannot record. Returns those that left no trace."""
    by_name = {attempt.name: attempt for attempt in attempts}  # of namesakes, the last
    traceless = []
    for listed in failures:
        ended = listed.time.timestamp()
        attempt = by_name.get(listed.pod)
        if attempt is None:
            attempt = Attempt(
                uid=listed.pod,
                name=listed.pod,
                task=listed.task,
                number=listed.attempt,
                node=listed.node,
                started=ended,
                until=ended,
                outcome=Outcome.FAILED,
            )
            traceless.append(attempt)
        attempt.until = max(attempt.started, ended) if attempt.is_live else attempt.until
        attempt.fail(Failure(listed.reason, listed.message))
    return traceless


def _was_stopped(attempt: Attempt, siblings: Sequence[Attempt], status: JobStatus) -> bool:
    """From the inside, being stopped looks the same as being lost."""
    if attempt.failure and attempt.failure.reason == Reason.TOO_EARLY:
        return True
    if attempt.outcome is not Outcome.LOST:
        return False
    if attempt.record and attempt.record.assignment.early:
        return True
    lists_every_failure = (status.retries or 0) <= len(status.failures)
    if lists_every_failure and attempt is not siblings[-1] and not siblings[-1].backup:
        return True  # the master replaced it, and counted no failure
    lag = 0 if attempt.record and attempt.record.ended else REFRESH_SECONDS
    gone_by = attempt.until + lag + _CLOCK_SKEW_SECONDS
    beaten = any(
        rival.outcome is Outcome.SUCCEEDED
        and (attempt.backup or (rival.backup and attempt.started <= rival.until))
        and rival.until <= gone_by
        for rival in siblings
    )
    halts = [c.last_transition_time.timestamp() for c in status.conditions if c.type != "Complete"]
    return beaten or any(halt <= gone_by for halt in halts)


def _mark_retries(siblings: Sequence[Attempt]) -> None:
    # Numbers alone do not tell: they start again when the job goes back, and an early seal
    # that made way has used one.
    ran_before = siblings[0].number > 0 and siblings[0].kind != "seal"
    for attempt in siblings:
        attempt.retry = ran_before and not attempt.backup
        ran_before = ran_before or attempt.outcome is not Outcome.STOPPED
