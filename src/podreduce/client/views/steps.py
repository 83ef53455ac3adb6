"""The progress of each step of a job.

Tasks belong to stages, and one stage may run the functions of several fused steps. So a step's
state, time and records are gathered by function name from all the stages.
"""

from collections import Counter
from typing import Literal, NamedTuple

from podreduce.client.views.job import JobView
from podreduce.client.views.stages import StageView
from podreduce.spec.names import function_name, step_name
from podreduce.spec.protocol import StepOutline

StepState = Literal["waiting", "running", "failed", "succeeded"]


class StepView(NamedTuple):
    """A step of a job and its progress, as the dashboard shows it."""

    outline: StepOutline
    state: StepState
    seconds: float  # that its finished tasks have spent in its functions
    records_in: int
    records_out: int
    rounds: int = 0  # that a loop has begun

    @property
    def name(self) -> str:
        return step_name(self.outline.label)


def steps_of(job: JobView) -> list[StepView]:
    """The job's steps, or none if no plan has recorded the graph."""
    graphs = [a.record.details.graph for a in job.attempts if a.record and a.record.details]
    seconds, counts = dict[str, float](), Counter[str]()
    states: dict[str, StepState] = {}
    for stage in job.stages:
        for record in filter(None, (attempt.record for attempt in job.winners(stage.number))):
            counts.update(record.counters)
            for function, spent in (record.details.seconds if record.details else {}).items():
                seconds[function] = seconds.get(function, 0) + spent
    for stage in sorted(job.latest_stages, key=lambda stage: stage.number):
        states |= dict.fromkeys(stage.functions, _state(job, stage))
    totals = dict(counts) | dict(job.diagnostics.counters)  # these include reused tasks

    outlines = next(filter(None, reversed(graphs)), [])

    def functions_of(outline: StepOutline) -> set[str]:
        """The step's own functions, and those of its helper steps or of its loop's body."""
        body = [functions_of(each) for each in outlines if each.rounds_of == outline.label]
        helpers = {each for each in states if each.startswith(f"{step_name(outline.label)}.")}
        own = {function_name(kind, outline.label) for kind in ("map", "reduce")}
        return own.union(helpers, *body)

    def view(outline: StepOutline) -> StepView:
        first = function_name("map", outline.label)
        last = function_name("reduce", outline.label) if outline.shuffles else first
        own = functions_of(outline)
        unfinished = {states.get(each) for each in own} & {"running", "failed"}
        state = states.get(last, "waiting")
        rounds = totals.get(f"{outline.label}.rounds", 0) if outline.repeats else 0
        if outline.repeats and (begun := [s for s in job.latest_stages if own & {*s.functions}]):
            is_current = job.status.round and job.status.checkpoint.stage <= _after(begun)
            state = "succeeded"
            if is_current:
                state = "failed" if job.status.phase == "Failed" else "running"
            rounds = rounds if outline.rounds_of else max(stage.round for stage in begun)
        return StepView(
            outline,
            "failed" if "failed" in unfinished else "running" if unfinished else state,
            sum(seconds.get(function, 0) for function in own),
            totals.get(f"{first}.input_records", 0),
            totals.get(f"{last}.output_records", 0),
            rounds,
        )

    return list(map(view, outlines))


def _after(stages: list[StageView]) -> int:
    """The number of the seal that follows the last of these stages."""
    return max(stage.number for stage in stages) + 1


def _state(job: JobView, stage: StageView) -> StepState:
    checkpoint = job.status.checkpoint
    if stage.done == stage.tasks:
        return "succeeded"
    if stage.number != checkpoint.stage or job.status.phase == "Suspended":
        return "waiting"
    return "failed" if job.status.phase == "Failed" else "running"
