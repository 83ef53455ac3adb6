"""The two halves of a result's name in the cache: its function, and what its task reads.

The second comes from the checksums of earlier results, and never from the code that made them.
So a step that runs again and gives the same bytes leaves all later steps reused.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from podreduce.cache.digests import Fingerprint, digest
from podreduce.cache.environment import CodeFingerprints, key_of, shape_of
from podreduce.workdir.manifest import (
    AnyInput,
    FileGroup,
    MapEntry,
    MapInput,
    MergeInput,
    PairRange,
    ReduceInput,
    ShuffleFile,
    ShuffleInput,
)
from podreduce.workdir.plan import Action, Graph, Plan
from podreduce.workdir.stages import Stage


class TaskInput(NamedTuple):
    """The function that one task runs, and a digest of what it reads."""

    action: Action  # for a merge, its step's reduce
    key: str  # empty if what the task reads cannot be told


def task_inputs(
    graph: Graph,
    stage: Stage,
    stage_input: AnyInput,
    entries: Sequence[MapEntry | FileGroup],
    checksums: Mapping[str, str],
) -> list[TaskInput]:
    """In the order of the tasks' results. `checksums` are by URL."""

    def of_pairs(ranges: Iterable[PairRange]) -> str:
        return digest(*((checksums[each.url], each.first, each.count) for each in ranges))

    def of_files(shuffle: ShuffleInput, files: Iterable[ShuffleFile]) -> str:
        return digest(*(checksums[shuffle.url_of(file)] for file in files))

    step, reduce = graph.steps[stage.step], Action(stage.step)
    grouped = [each.files for each in entries if isinstance(each, FileGroup)]
    if (shape := stage.merge) and isinstance(stage_input, MergeInput):
        groups = [of_files(stage_input, files) for files in grouped]
        bands = [shape.partitions(band, stage.reducers[stage.step]) for band in range(shape.bands)]
        return [TaskInput(reduce, digest(group, band)) for group in groups for band in bands]
    sides = [(name, of_pairs(stage_input.sides[each])) for name, each in step.side.items()]
    besides = digest(sides, of_pairs(stage_input.rights.get(stage.step, ())))
    if isinstance(stage_input, ReduceInput):
        files = stage_input.files or chain.from_iterable(zip(*grouped, strict=True))
        shuffle = digest(of_files(stage_input, files), stage.merge, besides)
        return [
            TaskInput(reduce, digest(shuffle, stage.partitions_of(n))) for n in range(stage.tasks)
        ]

    def of_map(entry: MapEntry) -> TaskInput:
        action = Action(stage.step, entry.edge)
        if entry.shard:
            return TaskInput(
                action, entry.shard.key and digest(entry.edge, entry.shard.key, besides)
            )
        is_numbered = graph.edge(action).kind in ("needs_position", "rows")
        is_asking = len(step.edges) > 1
        place: object = (entry.before, entry.total if is_asking else 0) if is_numbered else None
        if graph.edge(action).kind == "graph":  # a task that has all edges gives the final answer
            place = entry.total == sum(each.count for each in entry.ranges)
        own = of_pairs(entry.ranges), of_pairs(entry.replies)
        return TaskInput(action, digest(entry.edge, own, place, besides))

    return [of_map(each) for each in entries if isinstance(each, MapEntry)]


def function_fingerprint(
    plan: Plan, stage: Stage, stage_input: AnyInput, action: Action, fingerprints: CodeFingerprints
) -> Fingerprint:
    """All that decides a task's result, besides its input and what it reads as it runs."""
    graph, functions = Graph(plan.steps), fingerprints.functions
    step = graph.steps[action.step]
    found = {
        "the step's name": digest(stage.kind, graph.label(action)),
        "the number of reducers": digest(list(stage.reducers.values())),
        "the order": digest(step.shuffles, step.spreads, step.sorts_values),
    }
    if stage.kind == "merge":
        return found
    if graph.gives_pairs(action):
        outputs = [(name, shape_of(plan.outputs[name])) for name in step.outputs]
        found["the output's shape"] = digest(outputs)
        wanted = bool(stage.stores), graph.is_read_as_tables(action.step)
        found["what later steps need of it"] = digest(wanted)
        sampled = [sorted(functions[key_of(Action(each, 0))].items()) for each in stage.samples]
        found["the total order that it samples"] = digest(sampled)
    if isinstance(stage_input, MapInput):
        found["the boundaries of the total order"] = digest(stage_input.boundaries)
        if graph.edge(action).kind == "tables":
            columns = stage_input.row_types.get(action.edge)
            found["the table's columns"] = digest(graph.origin_name(action), columns)
    return found | functions[key_of(action)]


def function_key(fingerprint: Fingerprint) -> str:
    return digest(sorted(fingerprint.items()))
