"""A job's steps, as a prompt or a notebook shows them."""

from collections.abc import Iterator, Mapping

from podreduce.job.graph import JobDefinition
from podreduce.job.mappers import Wrapped
from podreduce.job.step import Ordered, Step
from podreduce.planner.step_plans import outline_of
from podreduce.spec.names import step_name
from podreduce.spec.protocol import StepOutline

_ROLES = ("read", "map", "combine", "partition_by", "sort_values_by", "reduce", "write")


def outlines_of(job: JobDefinition) -> list[StepOutline]:
    """Empty for a job inside a loop's body, which cannot run by itself."""
    try:
        steps = job.steps
    except ValueError:
        return []
    return outline_of(steps)


def functions_in(job: JobDefinition, label: str) -> str:
    """The functions of the step with that label, such as `map=words, reduce=sum`."""
    own = (step for step in job.steps if step.label == label)
    return ", ".join(dict.fromkeys(each for step in own for each in _functions_of(step)))


def as_text(job: JobDefinition) -> str:
    steps = (
        f"{step_name(each.label)}({functions_in(job, each.label)})" for each in outlines_of(job)
    )
    return f"<mr.Job {' '.join(steps) or 'within a loop'}>"


def _functions_of(step: Step) -> Iterator[str]:
    for role in _ROLES:
        given = getattr(step, role)
        for each in given.values() if isinstance(given, Mapping) else [given]:
            function = each.function if isinstance(each, Wrapped) else each
            if function is not None and not isinstance(function, Ordered):
                yield f"{role}={getattr(function, '__name__', type(function).__name__)}"
