"""Reading the code of a job that an earlier release has stored, in a bundle or frozen by a plan.

The code is all that an unfinished job needs after an upgrade, since its other working data is
computed again. It may hold a pickle of steps and values, which names our classes and functions by
modules that have moved since.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from msgspec import Struct

from podreduce.spec.entry_point import EntryPoint
from podreduce.spec.names import default_label
from podreduce.spec.task_spec import StreamingSpec

_MODULES = {
    "podreduce.api": "podreduce.client.api",
    "podreduce.formats": "podreduce.io.formats",
    "podreduce.model": "podreduce.job",
    "podreduce.model.context": "podreduce.job.runtime",
    "podreduce.model.ordered": "podreduce.job.numbering",
    "podreduce.model.sides": "podreduce.job.side_inputs",
    "podreduce.outputs": "podreduce.io.outputs",
    "podreduce.programs": "podreduce.job.packaging",
    "podreduce.programs.cells": "podreduce.job.packaging.notebook_cells",
    "podreduce.shuffle._native": "podreduce.shuffle",
    "podreduce.shuffle.pure.keys": "podreduce.shuffle",
}
_JOIN_NAMES = {
    "Asking": "LeftKeyMapper",
    "Attaching": "FinalJoinMapper",
    "offering": "RIGHT_WITH_VALUES",
    "replying": "replying",
}


def current_name(module: str, name: str) -> tuple[str, str]:
    if module == "podreduce.model.ordered" and name in _JOIN_NAMES:
        return "podreduce.job.joins", _JOIN_NAMES[name]
    for old in sorted(_MODULES, reverse=True):  # a module comes before its package
        if f"{module}.".startswith(f"{old}."):
            return _MODULES[old] + module.removeprefix(old), name
    return module, name


def current_steps(steps: Sequence[Any]) -> tuple[Any, ...]:
    """Pickled steps are already numbered, by the rules of the release that stored them."""
    steps = _linked(steps)
    for number in reversed(range(len(steps))):
        step = steps[number]
        is_later = any(isinstance(origin, int) for origin in step.origins)
        if step.total_order and step.map is not None and is_later and step.reducers != 1:
            steps = _with_halves(steps, number)
    return tuple(steps)


def _with_halves(steps: Sequence[Any], at: int) -> list[Any]:
    """A later step with a total order used to map and sort in one. Now it takes two numbers."""

    def moved(number: Any) -> Any:
        return number + 1 if isinstance(number, int) and number >= at else number

    def renumbered(step: Any) -> Any:
        mapper, loop = step.map, step.loop
        if isinstance(mapper, Mapping):
            mapper = {moved(origin): each for origin, each in mapper.items()}
        elif type(mapper).__name__ == "FinalJoinMapper":
            mapper = replace(mapper, right=moved(mapper.right), replies=moved(mapper.replies))
        if loop:
            loop = loop._replace(
                start=moved(loop.start), end=moved(loop.end), last=moved(loop.last)
            )
        side = tuple((name, moved(each)) for name, each in step.side)
        return replace(step, map=mapper, after=moved(step.after), side=side, loop=loop)

    steps = list(map(renumbered, steps))
    return [*steps[:at], *steps[at].in_halves(at), *steps[at + 1 :]]


def _linked(steps: Sequence[Any]) -> Sequence[Any]:
    """Before jobs were graphs, each step read the one before it, and none named an output."""
    if any(step.outputs for step in steps):
        return steps
    return tuple(
        replace(
            step,
            label=default_label(number),
            after=number - 1 if number else None,
            outputs=("",) if number == len(steps) - 1 else (),
        )
        for number, step in enumerate(steps)
    )


class CodeOfVersion1(Struct):
    """Where a plan had frozen the job's code, before checkpoint version 2."""

    uid: str
    entry: EntryPoint | None
    streaming: StreamingSpec | None


class PlanOfVersion1(Struct):
    """A manifest or a revision from before checkpoint version 2. Only its code is read."""

    plan: CodeOfVersion1


def plans_of_version_1(work: str, uid: str) -> list[str]:
    """The URLs at which such a plan may be, below a job's folder of working data."""
    return [f"{work}/plans/{uid}/revision.json", f"{work}/manifests/{uid}.json"]
