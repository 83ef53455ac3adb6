"""How far each step of a job is, with its time and its records."""

from collections import Counter
from typing import Literal, NamedTuple

from podreduce.spec.names import function_name, step_name
from podreduce.spec.protocol import StepOutline
from podreduce.views.job import JobView

StepState = Literal["waiting", "running", "failed", "succeeded"]


class StepView(NamedTuple):
    outline: StepOutline
    state: StepState
    seconds: float  # that its finished tasks have spent in its functions
    records_in: int
    records_out: int

    @property
    def name(self) -> str:
        return step_name(self.outline.label)


def steps_of(job: JobView) -> list[StepView]:
    """Empty if no plan's record tells the graph."""
    graphs = [a.record.details.graph for a in job.attempts if a.record and a.record.details]
    seconds, counts = dict[str, float](), Counter[str]()
    states: dict[str, StepState] = {}
    for stage, done, _, _ in job.progress():
        for record in filter(None, (attempt.record for attempt in job.winners(stage.position))):
            counts.update(record.counters)
            for function, spent in (record.details.seconds if record.details else {}).items():
                seconds[function] = seconds.get(function, 0) + spent
        states |= dict.fromkeys(stage.functions, _state(job, stage.position, done == stage.tasks))
    totals = dict(counts) | dict(job.findings.counters)  # only these have what the cache gave

    def view(outline: StepOutline) -> StepView:
        first = function_name("map", outline.label)
        last = function_name("reduce", outline.label) if outline.shuffles else first
        own = {first, last, f"{step_name(outline.label)}.sort.map"}
        unfinished = {states.get(each) for each in own} & {"running", "failed"}
        state = states.get(last, "waiting")
        return StepView(
            outline,
            "failed" if "failed" in unfinished else "running" if unfinished else state,
            sum(seconds.get(function, 0) for function in own),
            totals.get(f"{first}.input_records", 0),
            totals.get(f"{last}.output_records", 0),
        )

    return list(map(view, next(filter(None, reversed(graphs)), [])))


def _state(job: JobView, position: int, is_done: bool) -> StepState:
    checkpoint = job.status.checkpoint
    if is_done:
        return "succeeded"
    if position != checkpoint.stage or job.status.phase == "Suspended":
        return "waiting"
    return "failed" if job.status.phase == "Failed" else "running"
