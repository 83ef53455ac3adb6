"""Choosing the attempts to start, and writing their assignments.

A stage of maps, merges or reduces has `parallelism` slots, and any other stage has one. Free slots
go to unfinished tasks in order of index, so a retry is started just as a first attempt is. Backups
start only when every unfinished task has a live attempt.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, islice

from msgspec.structs import replace

from podreduce.scheduler import backups, cleanup, failures, follow_ups, revisions, sharing
from podreduce.scheduler.stages import Stage
from podreduce.scheduler.state import JobState
from podreduce.scheduler.world import Attempt, Launch, State
from podreduce.spec.names import WORK_KINDS, attempt_name, function_name
from podreduce.spec.protocol import FIRST_SHARING_ATTEMPT, Assignment, Loss

_LEAST_DISK = 1 << 30  # GKE Autopilot's default
_MOST_DISK = 10 << 30  # GKE Autopilot's maximum; a larger request might also fit no node


def choose(job: JobState) -> list[Launch]:
    if not job.wants_attempts:
        return []
    if not job.has_passed(start := cleanup.earliest_start(job)):
        job.set_timer(start)
        return []
    live = job.live_attempts()
    busy = {attempt.index for attempt in live}
    # A task keeps its slot during its backoff. So a job whose tasks all fail stops before it has
    # tried them all, and the checkpoint never holds more retry states than there are slots.
    in_backoff = {
        index: state.not_before
        for index, state in job.checkpoint.retry_states.items()
        if index not in busy and not job.has_passed(state.not_before)
    }
    for moment in in_backoff.values():
        job.set_timer(moment)
    free = max(0, _slots(job) - _occupied(job) - len(in_backoff))
    unfinished = job.done.complement(job.stage.tasks)
    ready = (index for index in unfinished if index not in busy and index not in in_backoff)
    launches = [
        _launch(job, index, job.retry_state(index).attempt) for index in islice(ready, free)
    ]

    if job.stage.is_work and len(busy) == len(unfinished):
        for index, number in sharing.to_start(job, live, free):
            launches.append(_launch(job, index, number, is_backup=True))
        for slow in backups.stragglers(job, live)[: free - len(launches)]:
            launches.append(_launch(job, slow.index, slow.number + 1, is_backup=True))
            function = function_name(job.stage.kind, job.stage.label)
            job.note_repeat(f"Runs the slowest {function} tasks again as backups (backupTasks).")
        backups.set_timers(job, live)
    return launches


def within_parallelism(job: JobState, live: Sequence[Attempt]) -> Sequence[Attempt]:
    """When `parallelism` has been lowered, keep the attempts that are furthest along."""
    if len(live) <= _slots(job):
        return live
    by_progress = sorted(
        live, key=lambda a: (a.state is State.WAITING, a.started_at or 0, a.index, a.number)
    )
    return by_progress[: _slots(job)]


def spare_slots(job: JobState) -> int:
    """Those that the unfinished tasks do not need, and that backups may have."""
    if not job.stage.is_work:
        return 0
    live = job.live_attempts()
    without_one = job.stage.tasks - len(job.done) - len({attempt.index for attempt in live})
    return _slots(job) - len(live) - without_one


def _slots(job: JobState) -> int:
    return job.parallelism if job.stage.is_work else 1


def _occupied(job: JobState) -> int:
    if not job.stage.is_work:
        return len(job.live_attempts())
    # An attempt that is no longer needed holds its slot until it has been stopped.
    return sum(attempt.live and attempt.kind in WORK_KINDS for attempt in job.world.attempts)


def _launch(job: JobState, index: int, number: int, is_backup: bool = False) -> Launch:
    assignment = _assignment(job, job.stage, index, number, is_backup)
    if not assignment.is_sharing:
        job.reserve_attempt_number(job.stage.kind, number)
        if follow_ups.is_allowed(job):
            assignment = replace(assignment, follow_up=follow_up(job))
    return Launch(assignment, _near(job, index), job.checkpoint.avoided_nodes, _disk(job, index))


def follow_up(job: JobState) -> Assignment:
    """The first attempt of the current stage's seal or commit."""
    return _assignment(job, job.next_stage, 0, 0)


def _disk(job: JobState, index: int) -> int:
    """The bytes of disk to request, doubled after each counted failure.

    Spills may take twice the input, and some clusters evict a pod that exceeds its request.
    """
    likely = _LEAST_DISK + (2 * max(0, job.work.largest_input) if job.stage.is_work else 0)
    likely += _LEAST_DISK if job.spec.code.requirements else 0
    return min(likely << min(job.retry_state(index).counted_failures, 3), _MOST_DISK) >> 20 << 20


def _near(job: JobState, index: int) -> dict[str, str]:
    """The node labels that the task's input asks for with `near`."""
    if job.stage.kind != "map" or index < job.work.reused:
        return {}
    position = bisect_right(list(accumulate(job.work.input_shards)), index - job.work.reused)
    if position >= len(job.work.input_shards):  # it reads an earlier step
        return {}
    return job.spec.inputs[position].near if position < len(job.spec.inputs) else {}


def _assignment(
    job: JobState, stage: Stage, index: int, number: int, backup: bool = False
) -> Assignment:
    world, checkpoint = job.world, job.checkpoint
    is_current, is_plan = stage == job.stage, stage.kind == "plan"
    has_calls = stage.kind in ("map", "reduce") and not backup
    return Assignment(
        name=attempt_name(
            world.name, world.uid, stage.kind, stage.number, checkpoint.epoch, index, number
        ),
        job=world.name,
        job_uid=world.uid,
        namespace=world.namespace,
        scratch=job.scratch,
        kind=stage.kind,
        label=stage.label,
        stage=stage.number,
        round=stage.round,
        epoch=checkpoint.epoch,
        index=index,
        attempt=number,
        tasks=stage.tasks,
        manifest=checkpoint.manifest,
        memory=failures.memory_for(job, index) if is_current else world.defaults.memory,
        parallelism=job.parallelism_of(stage),
        skip_bad_records=job.spec.skip_bad_records,
        stall_seconds=job.spec.stall_seconds,
        backup=backup,
        is_sharing=backup and number >= FIRST_SHARING_ATTEMPT,
        may_offer=has_calls and job.spec.backup_tasks and job.parallelism > 1,
        purge=checkpoint.purging,
        staged=job.spec.storage.staged,
        placements=job.spec.placements() if stage.kind in ("plan", "seal") else {},
        step_sizings={} if stage.is_work else job.spec.step_sizings(),
        code=checkpoint.code if is_plan else "",
        rerun=checkpoint.rerun if is_plan else "",
        resumed=is_plan and checkpoint.is_resumed,
        loss=_loss(job) if is_plan else None,
        revising=revisions.for_assignment(job),
    )


def _loss(job: JobState) -> Loss | None:
    lost = job.checkpoint.loss
    return Loss(lost.stage, lost.tasks, failures.has_repeated_losses(job)) if lost else None
