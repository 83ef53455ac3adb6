"""A job's steps, as a prompt or a notebook shows them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from podreduce.job.graph import JobDefinition
from podreduce.job.mappers import Wrapped
from podreduce.job.step import Ordered, Step
from podreduce.planner.explain import described
from podreduce.planner.step_plans import outline_of
from podreduce.spec.names import step_name

_ROLES = ("read", "map", "combine", "partition_by", "sort_values_by", "reduce", "write")


class StepRow(NamedTuple):
    name: str
    functions: str
    facts: str


def rows_of(job: JobDefinition) -> list[StepRow]:
    """Empty for the pairs of a loop's round, which are no whole job."""
    try:
        steps = job.steps
    except ValueError:
        return []
    rows = []
    for outline in outline_of(steps):
        own = (step for step in steps if step.label == outline.label)
        functions = ", ".join(dict.fromkeys(each for step in own for each in _functions_of(step)))
        rows.append(StepRow(step_name(outline.label), functions, described(outline)))
    return rows


def as_text(job: JobDefinition) -> str:
    steps = (f"{row.name}({row.functions})" for row in rows_of(job))
    return f"<mr.Job {' '.join(steps) or 'within a loop'}>"


def _functions_of(step: Step) -> Iterator[str]:
    for role in _ROLES:
        given = getattr(step, role)
        for each in given.values() if isinstance(given, Mapping) else [given]:
            function = each.function if isinstance(each, Wrapped) else each
            if function is not None and not isinstance(function, Ordered):
                yield f"{role}={getattr(function, '__name__', type(function).__name__)}"
