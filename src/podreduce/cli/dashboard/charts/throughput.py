"""How fast a job read, shuffled and wrote. An attempt's bytes are known once it has ended."""

from typing import NamedTuple

from podreduce.cli.dashboard.charts.clock import Clock, area
from podreduce.client.views.job import JobView
from podreduce.client.views.steps import outlines_of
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
    if outlines := outlines_of(job):
        inputs = [function_name("map", step.label) for step in outlines if not step.reads]
        outputs = [_writer_of(step, functions) for step in outlines if step.outputs]
    flows: list[tuple[str, list[str], BuiltIn]] = [
        ("input", inputs, "input_bytes"),
        ("shuffle", [each for each in functions if each.endswith("reduce")], "input_bytes"),
        ("output", outputs, "output_bytes"),
    ]
    return [
        _rate(name, job, set(counted), quantity, clock)
        for name, counted, quantity in flows
        if counted
    ]


def _writer_of(step: StepOutline, functions: list[str]) -> str:
    """The function that writes the step's output. With `rowsPerFile`, it is a helper step's."""
    helper = function_name("map", f"{step_name(step.label)}.{WRITER_ROLE}")
    own = step.writer or function_name("reduce" if step.shuffles else "map", step.label)
    return helper if helper in functions else own


def _rate(name: str, job: JobView, functions: set[str], quantity: BuiltIn, clock: Clock) -> Rate:
    counters = {f"{function}.{quantity}" for function in functions}
    amounts = [
        (attempt, sum(attempt.record.counters.get(counter, 0) for counter in counters))
        for stage in job.stages
        for attempt in job.winners(stage.number)
        if attempt.record
    ]
    speeds = [amount / clock.slice_seconds for amount in clock.spread(amounts)]
    ran = sum(amount for _, amount in amounts)
    total = max(ran, sum(job.diagnostics.counters.get(counter, 0) for counter in counters))
    # A loop's earlier rounds leave no records, so what did not run is not all reused.
    is_reused = any(job.diagnostics.counters.get(f"{each}.reused_tasks") for each in functions)
    reused = total - ran if is_reused else 0
    if quantity == "input_bytes":
        reused = sum(job.diagnostics.counters.get(f"{f}.reused_bytes", 0) for f in functions)
    return Rate(name, total, reused, max(speeds), area(speeds, max(speeds)))
