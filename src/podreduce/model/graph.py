"""A job as a graph of steps, and the list of numbered steps that tasks work from."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import get_args

from podreduce.errors import JobError
from podreduce.model.step import Step
from podreduce.spec.limits import MAX_STEP_NAME, MAX_STEPS
from podreduce.spec.names import STEP_NAME, TaskKind, default_label, step_name

_serials = itertools.count()


class Node:
    """One step, and the steps that it reads. Jobs that share a node compute it once.

    The keys of a dict in `step.map` are the names of inputs, or nodes.
    """

    def __init__(
        self, step: Step, name: str | None, after: "Node | None", side: Mapping[str, "Node"]
    ) -> None:
        if name is not None:
            _check_name(name)
        self.step, self.name, self.after, self.side = step, name, after, dict(side)
        keys = step.map if isinstance(step.map, Mapping) else [after]
        self.parents = [key for key in (*keys, *side.values()) if isinstance(key, Node)]
        # A parent may have been made by another process, which has its own serials.
        self.serial: int = max([next(_serials), *(each.serial + 1 for each in self.parents)])


class JobDefinition:
    """The part of `mr.Job` that tasks need."""

    defined_in: str  # the name of the module that made it

    def __init__(self, node: Node, further_outputs: Iterable[tuple[str, Node]]) -> None:
        self._node = node
        self._also: dict[str, Node] = {}
        for name, each in further_outputs:
            if self._also.setdefault(name, each) is not each:
                raise ValueError(f"two jobs go to the output {name!r}; give each its own")
        self._nodes = _in_order([node, *self._also.values()])
        if len(self._nodes) > MAX_STEPS:
            raise ValueError(f"a job has at most {MAX_STEPS} steps; chain jobs over pairs files")
        names = [each.name for each in self._nodes if each.name]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"two steps are named {twice!r}; give each its own name")

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """In the order in which they were made, so each comes after all that it reads."""
        steps: list[Step] = []
        numbers: dict[Node, int] = {}
        outputs = {**self._also, "": self._node}
        for position, node in enumerate(self._nodes):
            mappers = node.step.map
            if isinstance(mappers, Mapping):
                mappers = {numbers.get(key, key): mapper for key, mapper in mappers.items()}
            step = replace(
                node.step,
                map=mappers,
                label=node.name or default_label(position),
                after=numbers[node.after] if node.after else None,
                side=tuple((name, numbers[each]) for name, each in node.side.items()),
                outputs=tuple(name for name, each in outputs.items() if each is node),
            )
            steps += _in_halves(step, len(steps)) if _maps_before_sampling(node, step) else [step]
            numbers[node] = len(steps) - 1
        return tuple(steps)


def as_a_line(steps: Sequence[Step]) -> tuple[Step, ...]:
    """Links the steps of a bundle that was stored when every job was a line."""
    return tuple(
        replace(
            step,
            label=default_label(number),
            after=number - 1 if number else None,
            outputs=("",) if number == len(steps) - 1 else (),
        )
        for number, step in enumerate(steps)
    )


def main_step(steps: Iterable[Step]) -> Step:
    return next(step for step in steps if "" in step.outputs)


def check_inputs(steps: Sequence[Step], names: Sequence[str | None]) -> None:
    """Every input must be read, and every name in a map must be an input's."""
    wanted = list(dict.fromkeys(_input_names(steps)))
    for name in names:
        if not any(step.reads_input(origin, name) for step in steps for origin in step.origins):
            culprit = f"the input {name!r}" if name else "an input without a name"
            raise JobError(
                "InvalidSpec",
                f"The job's map has functions for {', '.join(map(repr, wanted))}, and none for "
                f"{culprit}. Name each input with --named-input NAME PATH (inputs[].name).",
            )
    for name in wanted:
        if name not in names:
            raise JobError(
                "InvalidSpec",
                f"The job's map has a function for {name!r}, but no input has that name. "
                f"Add --named-input {name} PATH (inputs[].name).",
            )


def _input_names(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        if isinstance(step.map, Mapping):
            yield from (key for key in step.map if isinstance(key, str))


def _in_order(ends: Iterable[Node]) -> list[Node]:
    found, waiting = dict[Node, None](), list(ends)
    while waiting:
        if (node := waiting.pop()) not in found:
            found[node] = None
            waiting += node.parents
    return sorted(found, key=lambda node: node.serial)


def _check_name(name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(STEP_NAME, name)):
        raise ValueError(
            f"{name!r} cannot name a step: begin with a letter, and use at most {MAX_STEP_NAME} "
            "letters, digits, _ and -"
        )
    if name in get_args(TaskKind) or re.fullmatch("step[0-9]+", name):
        raise ValueError(f"{name!r} cannot name a step, as podreduce's own names begin with it")


def _maps_before_sampling(node: Node, step: Step) -> bool:
    """A total order's sample is mapped ahead of time, by the plan or by the step before.

    Those have no side inputs, see only one origin, and lack a named step's resources.
    """
    if not step.total_order or step.reducers == 1:
        return False
    has_own_pods = bool(node.name and node.parents and step.map)
    joins_steps = isinstance(step.map, Mapping) and bool(node.parents)
    return bool(step.side) or joins_steps or has_own_pods


def _in_halves(step: Step, number: int) -> list[Step]:
    mapping = Step(map=step.map, read=step.read, label=step.label, after=step.after, side=step.side)
    return [mapping, replace(step, map=None, read=None, after=number, only_sorts=True)]


def map_label(step: Step) -> str:
    """The second half of a step has a map of its own, which only hands the pairs on."""
    return f"{step_name(step.label)}.sort" if step.only_sorts else step.label
