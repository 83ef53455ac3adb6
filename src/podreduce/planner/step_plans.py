"""Turning a job's steps into `StepPlan`s, which hold no functions and so can be stored."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from podreduce.job.graph import map_label
from podreduce.job.joins import FinalJoinMapper, LeftKeyMapper
from podreduce.job.loops import COMPONENTS_COUNTER
from podreduce.job.mappers import PerGraphTask, PerTask, Tables
from podreduce.job.numbering import Numbering
from podreduce.job.step import Origin, Step
from podreduce.planner.joins import plan_join
from podreduce.spec.names import function_name, owner_name, step_name
from podreduce.spec.protocol import StepOutline
from podreduce.workdir.plan import Edge, MapKind, StepPlan


def step_plans_of(steps: Sequence[Step], reducers: int | None) -> list[StepPlan]:
    """`reducers` is the spec's. The plan still has to add what it finds out about the inputs."""
    return [_plan_of(step, None if _is_helper(step) else reducers) for step in steps]


def _is_helper(step: Step) -> bool:
    return owner_name(step.label) != step_name(step.label)


def _plan_of(step: Step, reducers: int | None) -> StepPlan:
    return StepPlan(
        label=step.label,
        map_label=map_label(step),
        edges=[_edge(step, origin) for origin in step.origins],
        side=dict(step.side),
        outputs=list(step.outputs),
        shuffles=step.shuffles,
        reducers=step.reducers or reducers or None,
        has_own_reducers=bool(step.reducers or reducers),
        total_order=step.total_order,
        sorts_values=step.sort_values_by is not None,
        combines=step.combiner is not None,
        spreads=step.spreads,
        join=plan_join(step.map) if isinstance(step.map, FinalJoinMapper) else None,
        loop=step.loop,
    )


def outline_of(steps: Sequence[Step]) -> list[StepOutline]:
    """The two halves of a step are drawn as one, and so is a join with its helpers."""
    outlines: dict[str, StepOutline] = {}

    def label(step: int, reader: int) -> str:
        """After a loop, its pairs are those of its last step."""
        while (loop := steps[step].loop) and reader > loop.last:
            step = loop.end
        return (
            label(steps[step].after or 0, reader) if _is_helper(steps[step]) else steps[step].label
        )

    for number, step in enumerate(steps):
        after = None if step.after is None else steps[step.after]
        if _is_helper(step) or (after and after.loop and after.label == step.label):
            if step.outputs:  # it only writes what a loop or the step of `until` has made
                maker, writer = label(step.after or 0, number), function_name("map", step.label)
                outlines[maker] = replace(
                    outlines[maker], outputs=list(step.outputs), writer=writer
                )
            continue
        if after and after.loop and after.loop.until_zero == COMPONENTS_COUNTER:
            inside = steps[step.after : after.loop.last + 1] if number > after.loop.last else ()
            outlines |= {s.label: replace(outlines[s.label], part_of=step.label) for s in inside}
        reading = steps[step.after] if step.only_sorts and step.after is not None else step
        names = reading.map if isinstance(reading.map, Mapping) else [reading.after]
        names = [step.loop.start] if step.loop else names
        around = [each.label for each in steps[:number] if each.loop and number <= each.loop.last]
        outlines[step.label] = StepOutline(
            step.label,
            reads=[label(each, number) for each in names if isinstance(each, int)],
            inputs=[each or "" for each in names if not isinstance(each, int)],
            side=[label(each, number) for _, each in step.side],
            outputs=list(step.outputs),
            shuffles=step.shuffles,
            joins=[label(step.map.right, number)] if isinstance(step.map, FinalJoinMapper) else [],
            repeats=step.loop.described() if step.loop else "",
            rounds_of=around[-1] if around else None,
        )
    return list(outlines.values())


def _edge(step: Step, origin: Origin) -> Edge:
    if not isinstance(origin, int):
        return Edge()
    if step.rows_per_file:
        return Edge(origin, "rows")
    mapper = step.mapper_for(origin)
    if isinstance(mapper, Numbering | LeftKeyMapper):
        return Edge(origin, "needs_position")
    if isinstance(mapper, PerGraphTask):
        return Edge(origin, "graph")
    kinds: dict[type, MapKind] = {type(None): "absent", Tables: "tables", PerTask: "per_task"}
    return Edge(origin, kinds.get(type(mapper), "plain"))
