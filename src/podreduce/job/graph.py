"""A job as a graph of steps, and the list of numbered steps that tasks work from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from podreduce.errors import JobError
from podreduce.job.joins import FinalJoinMapper
from podreduce.job.loops import Loop
from podreduce.job.nodes import LEAKED, LoopEnd, LoopStart, Node, in_order
from podreduce.job.step import Step
from podreduce.spec.limits import MAX_STEPS
from podreduce.spec.names import WRITER_ROLE, default_label, step_name
from podreduce.spec.task_spec import OutputSpec


class JobDefinition:
    """The part of `mr.Job` that tasks need."""

    defined_in: str  # the name of the module that made it

    def __init__(self, node: Node, further_outputs: Iterable[tuple[str, Node]]) -> None:
        self._node = node
        self._also: dict[str, Node] = {}
        for name, each in further_outputs:
            if self._also.setdefault(name, each) is not each:
                raise ValueError(f"two jobs go to the output {name!r}; give each its own")
        self._nodes = in_order([node, *self._also.values()])
        if sum(map(_is_own_step, self._nodes)) > MAX_STEPS:
            raise ValueError(f"a job has at most {MAX_STEPS} steps; chain jobs over pairs files")
        names = [each.name for each in self._nodes if each.name]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"two steps are named {twice!r}; give each its own name")

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """In the order in which they run, so each comes after all that it reads."""
        outputs = {**self._also, "": self._node}
        if any(node.loops for node in outputs.values()):
            raise ValueError(LEAKED)
        steps: list[Step] = []
        numbers: dict[Node, int] = {}
        labels = _labels(self._nodes)
        for node in self._nodes:
            own = tuple(name for name, each in outputs.items() if each is node)
            if isinstance(node, LoopEnd):
                start, number = node.start, numbers[node.start]
                first, last = numbers[start.parents[0]], numbers[node.last]
                loop = Loop(first, last, len(steps) - 1, start.rounds, start.until_zero)
                steps[number], numbers[node] = Step(label=labels[start], loop=loop), number
                steps += [Step(label=labels[start], after=number, outputs=own)] if own else []
                continue
            step = replace(_linked(node, numbers), label=labels[node], outputs=own)
            steps += step.in_halves(len(steps)) if _maps_before_sampling(node, step) else [step]
            numbers[node] = len(steps) - 1
        return tuple(steps)


def _is_own_step(node: Node) -> bool:
    return not (node.role or isinstance(node, LoopEnd))


def _labels(nodes: Sequence[Node]) -> dict[Node, str]:
    own = filter(_is_own_step, nodes)
    labels = {node: node.name or default_label(position) for position, node in enumerate(own)}
    helped = ""
    for node in reversed(nodes):
        if node.role:
            labels[node] = f"{helped}.{node.role}"
        else:
            helped = labels.get(node, "")
    return labels


def _linked(node: Node, numbers: Mapping[Node, int]) -> Step:
    mappers = node.step.map
    if isinstance(mappers, Mapping):
        mappers = {numbers.get(key, key): mapper for key, mapper in mappers.items()}
    elif isinstance(mappers, FinalJoinMapper):
        mappers = replace(mappers, right=numbers[mappers.right], replies=numbers[mappers.replies])
    return replace(
        node.step,
        map=mappers,
        after=numbers[node.after] if node.after else None,
        side=tuple((name, numbers[each]) for name, each in node.side.items()),
    )


def with_writers(steps: Sequence[Step], outputs: Mapping[str, OutputSpec]) -> tuple[Step, ...]:
    """An output with `rowsPerFile` gets a step of its own, which is told where each pair stands."""
    rows = {name: each.rows_per_file for name, each in outputs.items() if each.rows_per_file}
    makers, writers = list(steps), list[Step]()
    for number, step in enumerate(steps):
        if own := [name for name in step.outputs if name in rows]:
            label, side = f"{step_name(step.label)}.{WRITER_ROLE}", step.side if step.write else ()
            writer = Step(
                schema=step.schema,
                write=step.write,
                suffix=step.suffix,
                side=side,
                depends_on=step.depends_on,
            )
            writers += [
                replace(writer, label=label, after=number, outputs=(n,), rows_per_file=rows[n])
                for n in own
            ]
            left = tuple(name for name in step.outputs if name not in own)
            unused: dict[str, Any] = {} if left else {"schema": None, "write": None, "suffix": ""}
            makers[number] = replace(step, outputs=left, **unused)
    return (*makers, *writers)


def check_functions(steps: Sequence[Step]) -> None:
    for step in steps:
        step.check_signatures()
        if step.write and not step.outputs:
            raise JobError(
                "CodeError",
                f"{step_name(step.label)} has write, but its pairs go to no output. Give write to "
                "the last step, as in job.then(write=..., suffix=...).",
            )


def check_inputs(steps: Sequence[Step], names: Sequence[str | None]) -> None:
    """Every input must be read, and every name in a map must be an input's."""
    wanted = list(dict.fromkeys(_input_names(steps)))
    for name in names:
        if not read_inputs(steps, [name]):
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


def read_inputs(steps: Sequence[Step], names: Iterable[str | None]) -> list[str | None]:
    """Those of the inputs that some step reads."""
    edges = [(step, origin) for step in steps for origin in step.origins]
    return [name for name in names if any(step.reads_input(each, name) for step, each in edges)]


def _input_names(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        if isinstance(step.map, Mapping):
            yield from (key for key in step.map if isinstance(key, str))


def _maps_before_sampling(node: Node, step: Step) -> bool:
    """A later step with a total order maps, stores its pairs, samples their keys and then sorts.

    With no map, the step before it can do the sampling, unless a side input or a loop is between.
    """
    if not (step.total_order and node.parents) or step.reducers == 1:
        return False
    crosses_a_loop = any(
        isinstance(each, LoopStart | LoopEnd) or each.loops != node.loops for each in node.parents
    )
    return step.map is not None or bool(step.side) or crosses_a_loop


def map_label(step: Step) -> str:
    """The second half of a step has a map of its own, which only hands the pairs on."""
    return f"{step_name(step.label)}.sort" if step.only_sorts else step.label
