"""A job's steps as tables of text: their totals, and their profile."""

from collections.abc import Iterable, Iterator, Sequence

from podreduce.client.views import units
from podreduce.client.views.steps import StepView, slowest_lines, slowest_step
from podreduce.spec.metrics import ACTIVITIES, StepTotals

Row = Sequence[str]


def step_rows(steps: Sequence[StepTotals]) -> list[Row]:
    """With a heading. The last column is there only if something was reused."""
    rows: list[Row] = [["Step", "Records in", "Records out", "Task time", "Reused"]]
    for step in steps:
        name = "  " * step.depth + step.name
        if step.records_out is None:
            rows.append([f"{name} ({units.counted(step.rounds, 'round')})", "", "", "", ""])
        else:
            records = map(units.number, (step.records_in, step.records_out))
            time = units.duration(step.seconds) if step.seconds else ""
            rows.append([name, *records, time, reuse_of(step)])
    width = None if any(row[-1] for row in rows[1:]) else -1
    return [row[:width] for row in rows] if steps else []


def reuse_of(step: StepTotals) -> str:
    if step.reused_tasks in (0, step.tasks):
        return "all" if step.reused_tasks else ""
    return f"{step.reused_tasks:,} of {step.tasks:,} tasks"


def profile_lines(steps: list[StepView]) -> Iterator[str]:
    rows: list[Row] = [["Step", "Task time", *map(str.title, ACTIVITIES), "Peak memory"]]
    for step in steps:
        name, metrics = "  " * step.totals.depth + step.name, step.metrics
        figures = [
            units.duration(metrics.seconds),
            *(f"{share:.0%}" for share in step.shares.values()),
            units.size(metrics.peak_memory),
        ]
        nothing = ["reused" if metrics.reused_tasks else "", *[""] * (len(figures) - 1)]
        rows.append([name, *(figures if metrics.activities else nothing)])
    yield from aligned(rows)
    if len(steps) > 1 and (slowest := slowest_step(steps)):
        share = slowest.metrics.seconds / sum(step.metrics.seconds for step in steps)
        yield f"The slowest step is {slowest.name}, with {share:.0%} of the tasks' time."
    if lines := slowest_lines(steps):
        yield "Slowest lines:"
        yield from aligned(
            [
                line.where + (f" ({line.step})" if len(steps) > 1 else ""),
                units.duration(line.seconds),
                f"{line.share:.0%}",
            ]
            for line in lines
        )


def aligned(given: Iterable[Row]) -> list[str]:
    """The first column is set to the left, and the others to the right."""
    rows = list(given)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in rows
    ]
