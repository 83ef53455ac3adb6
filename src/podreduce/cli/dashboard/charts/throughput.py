"""How fast a job read, shuffled and wrote. An attempt's bytes are known once it has ended."""

from typing import NamedTuple

from podreduce.cli.dashboard.charts.clock import Clock, area
from podreduce.client.views.job import JobView
from podreduce.client.views.steps import steps_of
from podreduce.spec.names import WRITER_ROLE, function_name, step_name
from podreduce.spec.protocol import StepOutline
from podreduce.workdir.counters import BuiltIn


class Rate(NamedTuple):
    """The throughput chart of a job's input, shuffle or output."""

    name: str
    total: int  # bytes
    reused: int  # of those, by tasks that did not run
    peak: float  # bytes a second
    area: str


def rates(job: JobView, clock: Clock) -> list[Rate]:
    functions = [each for stage in job.stages for each in stage.functions]
    inputs, outputs = functions[:1], functions[-1:]
    if outlines := [step.outline for step in steps_of(job)]:
        inputs = [function_name("map", step.label) for step in outlines if not step.reads]
        outputs = [_writer_of(step, functions) for step in outlines if step.outputs]
    flows: list[tuple[str, list[str], BuiltIn]] = [
        ("input", inputs, "input_bytes"),
        ("shuffle", [each for each in functions if each.endswith("reduce")], "input_bytes"),
        ("output", outputs, "output_bytes"),
    ]
    return [
        _rate(name, job, {f"{each}.{quantity}" for each in counted}, clock)
        for name, counted, quantity in flows
        if counted
    ]


def _writer_of(step: StepOutline, functions: list[str]) -> str:
    """The function that writes the step's output. With `rowsPerFile`, it is a helper step's."""
    helper = function_name("map", f"{step_name(step.label)}.{WRITER_ROLE}")
    own = function_name("reduce" if step.shuffles else "map", step.label)
    return helper if helper in functions else own


def _rate(name: str, job: JobView, counters: set[str], clock: Clock) -> Rate:
    amounts = [
        (attempt, sum(attempt.record.counters.get(counter, 0) for counter in counters))
        for stage in job.stages
        for attempt in job.winners(stage.number)
        if attempt.record
    ]
    speeds = [amount / clock.slice_seconds for amount in clock.spread(amounts)]
    ran = sum(amount for _, amount in amounts)
    total = max(ran, sum(job.diagnostics.counters.get(counter, 0) for counter in counters))
    # A loop's earlier rounds leave no records, though they ran.
    has_lost_records = name == "shuffle" and any(each.round for each in job.stages)
    reused = total - ran if job.status.reuse and not has_lost_records else 0
    return Rate(name, total, reused, max(speeds), area(speeds, max(speeds)))
