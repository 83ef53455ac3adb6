"""Summing a job's functions up into the steps that its user wrote.

A join's helpers belong to the join, and the loop inside `mr.components` to that one step.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from podreduce.spec.metrics import Metrics, StepTotals
from podreduce.spec.names import UNTIL_ROLE, function_name, step_name
from podreduce.spec.protocol import StepOutline


class UserStep(NamedTuple):
    """A step as its user knows it."""

    outline: StepOutline
    name: str
    depth: int  # how many loops are around it
    owns: frozenset[str]  # the names of itself, of its insides, and for a loop of its body

    def has(self, function: str) -> bool:
        return step_of(function) in self.owns and f".{UNTIL_ROLE}." not in function

    def metrics_among(self, metrics: Mapping[str, Metrics]) -> Metrics:
        return Metrics.total(each for function, each in metrics.items() if self.has(function))


def step_of(function: str) -> str:
    """`big.keys.map` is of the step `big`, and `map` of `step1`."""
    return step_name(function.partition(".")[0] if "." in function else "")


def user_steps(outlines: Sequence[StepOutline]) -> list[UserStep]:
    by_label = {each.label: each for each in outlines}

    def loops_around(outline: StepOutline) -> list[str]:
        loop = outline.rounds_of
        return [] if loop is None else [loop, *loops_around(by_label[loop])]

    def shown(outline: StepOutline) -> UserStep:
        inside = [each for each in outlines if each.part_of == outline.label]
        body = [each for each in outlines if outline.label in loops_around(each)]
        owns = frozenset(step_name(each.label) for each in (outline, *inside, *body))
        name = step_name(outline.label)
        if inside:
            outline, name = replace(outline, reads=inside[0].reads), f"{name} (components)"
        return UserStep(outline, name, len(loops_around(outline)), owns)

    return [shown(each) for each in outlines if each.part_of is None]


def step_totals(
    steps: Sequence[UserStep], metrics: Mapping[str, Metrics], counters: Mapping[str, int]
) -> Iterator[StepTotals]:
    def of(kind: Literal["map", "reduce"], outline: StepOutline) -> Metrics:
        return metrics.get(function_name(kind, outline.label)) or Metrics()

    given: dict[str, int] = {}
    for step in steps:
        outline, total = step.outline, step.metrics_among(metrics)
        records_in = of("map", outline).records_in
        if len(step.owns) > 1:  # its first map has read the pairs of every round
            records_in = sum(given[each] for each in outline.reads)
        records_out = of("reduce" if outline.shuffles else "map", outline).records_out
        given[outline.label] = records_in if outline.repeats else records_out
        yield StepTotals(
            step.name,
            records_in,
            None if outline.repeats else records_out,
            total.seconds,
            total.tasks,
            total.reused_tasks,
            counters.get(f"{step_name(outline.label)}.rounds", 0) if outline.repeats else 0,
            step.depth,
        )
