"""The progress and the profile of each step of a job.

Tasks belong to stages, and one stage may run the functions of several fused steps. So a step's
state, time and records are gathered by function name from all the stages.
"""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from podreduce.client.views.attempts import AttemptView, Outcome
from podreduce.client.views.job import JobView
from podreduce.spec.metrics import ACTIVITIES, Metrics, StepTotals, by_function
from podreduce.spec.names import function_name
from podreduce.spec.protocol import Details, StepOutline
from podreduce.spec.steps import UserStep, step_totals, user_steps

StepState = Literal["waiting", "running", "failed", "succeeded"]

_MOST_LINES = 8


class StepView(NamedTuple):
    """A step of a job, as `status`, `profile` and the dashboard show it."""

    outline: StepOutline
    state: StepState
    totals: StepTotals
    metrics: Metrics  # none for a loop, since its body has them
    round: int = 0  # for a loop that is under way

    @property
    def name(self) -> str:
        return self.totals.name

    @property
    def shares(self) -> dict[str, float]:
        """Of its time, for each of the `ACTIVITIES`."""
        spent = self.metrics.activities
        return {each: spent.get(each, 0) / (sum(spent.values()) or 1) for each in ACTIVITIES}


class SlowLine(NamedTuple):
    """One of the user's lines, with its seconds and their share of all the tasks' time."""

    where: str
    step: str
    seconds: float
    share: float


def outlines_of(job: JobView) -> list[StepOutline]:
    """Empty if no plan has recorded the graph."""
    graphs = [a.record.details.graph for a in job.attempts if a.record and a.record.details]
    return next(filter(None, reversed(graphs)), [])


def steps_of(job: JobView) -> list[StepView]:
    steps, (sealed, unsealed) = user_steps(outlines_of(job)), _since_the_last_seal(job)
    metrics = by_function([sealed.totals or {}, *unsealed, *map(_time_of, _unfinishing(job))])
    totals = list(step_totals(steps, metrics, job.diagnostics.counters))
    if job.summary and len(job.summary.steps) == len(steps):
        totals = job.summary.steps  # these have the records of the last stage's reused tasks too

    def view(step: UserStep, total: StepTotals) -> StepView:
        state = _state(job, step, steps)
        if not step.outline.repeats:
            own = step.metrics_among(metrics)
            return StepView(step.outline, state, replace(total, seconds=own.seconds), own)
        at = sealed.rounds.get(step.outline.label, 1) if _is_current(job, step) else 0
        return StepView(step.outline, state, total, Metrics(), at)

    return list(map(view, steps, totals))


def slowest_step(steps: list[StepView]) -> StepView | None:
    timed = [step for step in steps if step.metrics.seconds]
    return max(timed, key=lambda step: step.metrics.seconds, default=None)


def slowest_lines(steps: list[StepView]) -> list[SlowLine]:
    whole = sum(step.metrics.seconds for step in steps) or 1
    lines = [
        SlowLine(where, step.name, seconds, seconds / whole)
        for step in steps
        for where, seconds in step.metrics.lines.items()
    ]
    return sorted(lines, key=lambda line: -line.seconds)[:_MOST_LINES]


def _since_the_last_seal(job: JobView) -> tuple[Details, list[dict[str, Metrics]]]:
    """What the latest plan or seal has summed up, and the metrics of the tasks after it.

    Those sums cover the rounds whose attempts are gone. A history from before 0.3.0 has none.
    """
    records = (a.record for a in reversed(job.attempts) if a.outcome is Outcome.SUCCEEDED)
    summed = next((r for r in records if r and r.details and r.details.totals is not None), None)
    stages = [
        s for s in job.stages if not (summed and summed.next) or s.number == summed.next.number
    ]
    unsealed: list[dict[str, Metrics]] = []
    for stage in stages:
        winners = {attempt.index: attempt for attempt in job.winners(stage.number)}
        latest = {a.index: a for a in job.own_attempts if a.stage == stage.number and a.record}
        unsealed += [attempt.metrics for attempt in winners.values()]
        unsealed += [_records_of(latest[index]) for index in latest.keys() - winners.keys()]
        if stage.reused:
            unsealed.append(
                {stage.functions[0]: Metrics(tasks=stage.reused, reused_tasks=stage.reused)}
            )
    return (summed and summed.details) or Details(), unsealed


def _unfinishing(job: JobView) -> list[AttemptView]:
    """The attempts that finish no task. Their time counts, since others replay their calls."""
    return [a for a in job.attempts if a.is_sharing or a.outcome is not Outcome.SUCCEEDED]


def _time_of(attempt: AttemptView) -> dict[str, Metrics]:
    no_counts = {"tasks": 0, "records_in": 0, "records_out": 0}
    return {function: replace(each, **no_counts) for function, each in attempt.metrics.items()}


def _records_of(attempt: AttemptView) -> dict[str, Metrics]:
    return {name: Metrics(records_in=each.records_in) for name, each in attempt.metrics.items()}


def _is_current(job: JobView, step: UserStep) -> bool:
    """Whether the job is at a stage of that step, or at the seal after it."""
    work = job.status.checkpoint.work
    stage = next((each for each in job.stages if work and each.number == work.number), None)
    is_over = job.status.phase == "Succeeded" or job.status.checkpoint.kind == "commit"
    return bool(stage and not is_over and any(map(step.has, stage.functions)))


def _state(job: JobView, step: UserStep, steps: list[UserStep]) -> StepState:
    if job.status.phase == "Succeeded":
        return "succeeded"
    if _is_current(job, step):
        stopped: dict[str | None, StepState] = {"Failed": "failed", "Suspended": "waiting"}
        return stopped.get(job.status.phase, "running")
    if any(step.owns < loop.owns and _is_current(job, loop) for loop in steps):
        return "waiting"  # for its turn in this round, or for the next
    outline = step.outline
    last = function_name("reduce" if outline.shuffles else "map", outline.label)
    has_ended = any(
        stage.done == stage.tasks
        and (any(map(step.has, stage.functions)) if outline.repeats else last in stage.functions)
        for stage in job.latest_stages
    )
    return "succeeded" if has_ended else "waiting"
