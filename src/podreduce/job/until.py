"""Cutting a job short at one of its steps, for `--until`.

The steps that are kept stay as they are, labels included, so they share the cache with the whole
job. One more step copies the chosen step's pairs to the output.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from podreduce.common.messages import listed
from podreduce.errors import JobError
from podreduce.job.joins import FinalJoinMapper
from podreduce.job.step import Step
from podreduce.spec.names import UNTIL_ROLE, owner_name, step_name


def steps_until(steps: Sequence[Step], name: str | None) -> tuple[Step, ...]:
    """The steps that are needed for the pairs of the step `name`. They write no other output."""
    if name is None:
        return tuple(steps)
    target = _number_of(steps, name)
    needed, waiting = set[int](), {target}
    while waiting := waiting - needed:
        needed.add(number := waiting.pop())
        waiting.update(_needs(steps[number], number))
    numbers = {old: new for new, old in enumerate(sorted(needed))}
    kept = [_renumbered(steps[old], numbers) for old in numbers]
    if "" in steps[target].outputs and not steps[target].write:
        return (*kept[:-1], replace(kept[-1], outputs=("",), schema=steps[target].schema))
    label, schema = f"{name}.{UNTIL_ROLE}", steps[target].schema
    return (*kept, Step(label=label, after=numbers[target], outputs=("",), schema=schema))


def _number_of(steps: Sequence[Step], name: str) -> int:
    own = [number for number, step in enumerate(steps) if step_name(step.label) == name]
    if not own:
        names = list(dict.fromkeys(owner_name(step.label) for step in steps))
        raise JobError(
            "InvalidSpec", f"until: no step is named {name!r}. The job's steps are {listed(names)}."
        )
    for step in steps[: own[0]]:
        if step.loop and own[0] <= step.loop.last:
            raise JobError(
                "InvalidSpec",
                f"until: {name} is in the loop {step.label}, and has other pairs in each round. "
                f"Run until {step.label}, and lower its rounds to see an early one.",
            )
    return own[0] if steps[own[0]].loop else own[-1]


def _needs(step: Step, number: int) -> Iterator[int]:
    yield from (each for each in step.origins if isinstance(each, int))
    yield from (each for _, each in step.side)
    if isinstance(step.map, FinalJoinMapper):
        yield from (step.map.right, step.map.replies)
    if step.loop:
        yield from (step.loop.start, *range(number + 1, step.loop.last + 1))


def _renumbered(step: Step, numbers: Mapping[int, int]) -> Step:
    mappers, loop = step.map, step.loop
    if isinstance(mappers, Mapping):
        mappers = {numbers.get(key, key): mapper for key, mapper in mappers.items()}
    elif isinstance(mappers, FinalJoinMapper):
        mappers = replace(mappers, right=numbers[mappers.right], replies=numbers[mappers.replies])
    if loop:
        loop = loop._replace(
            start=numbers[loop.start], end=numbers[loop.end], last=numbers[loop.last]
        )
    return replace(
        step,
        map=mappers,
        after=None if step.after is None else numbers[step.after],
        side=tuple((name, numbers[each]) for name, each in step.side),
        loop=loop,
        outputs=(),
        write=None,
        suffix="",
        schema=None,
    )
