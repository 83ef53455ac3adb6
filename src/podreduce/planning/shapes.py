"""A job's steps without their functions: all that is needed to choose its stages."""

from collections.abc import Mapping, Sequence

from podreduce.model.graph import map_label
from podreduce.model.mappers import PerTask, Tables
from podreduce.model.step import Origin, Step
from podreduce.spec.protocol import StepOutline
from podreduce.workdir.plan import Edge, MapKind, StepPlan


def shapes_of(steps: Sequence[Step], reducers: int | None) -> list[StepPlan]:
    """`reducers` is the spec's. The plan still has to add what it finds out about the inputs."""
    return [
        StepPlan(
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
        )
        for step in steps
    ]


def streaming_shape(reducers: int | None) -> StepPlan:
    """With 0 reducers the job is map-only, and None leaves their number to us."""
    return StepPlan(
        edges=[Edge()],
        outputs=[""],
        shuffles=reducers != 0,
        reducers=reducers or None,
        has_own_reducers=bool(reducers),
    )


def outline_of(steps: Sequence[Step]) -> list[StepOutline]:
    """The two halves of a step are drawn as one."""
    outlines: dict[str, StepOutline] = {}
    for step in steps:
        reading = steps[step.after] if step.only_sorts and step.after is not None else step
        names = reading.map if isinstance(reading.map, Mapping) else [reading.after]
        outlines[step.label] = StepOutline(
            step.label,
            reads=[steps[each].label for each in names if isinstance(each, int)],
            inputs=[each or "" for each in names if not isinstance(each, int)],
            side=[steps[each].label for _, each in step.side],
            outputs=list(step.outputs),
            shuffles=step.shuffles,
        )
    return list(outlines.values())


def _edge(step: Step, origin: Origin) -> Edge:
    if not isinstance(origin, int):
        return Edge()
    mapper = step.mapper_for(origin)
    kinds: dict[type, MapKind] = {type(None): "absent", Tables: "tables", PerTask: "per_task"}
    return Edge(origin, kinds.get(type(mapper), "plain"))
