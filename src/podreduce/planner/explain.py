"""What a job's steps read, and which of them share tasks, as `podreduce explain` says it."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from podreduce.common.messages import listed
from podreduce.job.graph import with_writers
from podreduce.job.step import Step
from podreduce.job.used_columns import used_columns
from podreduce.planner.branches import Branches
from podreduce.planner.graph_state import GraphState
from podreduce.planner.loops import end_round, loop_at_round_end
from podreduce.planner.next_stage import check_step_names
from podreduce.planner.settings import Settings
from podreduce.planner.stage_planner import StagePlanner
from podreduce.planner.step_plans import outline_of, step_plans_of
from podreduce.spec.names import function_name, step_name
from podreduce.spec.protocol import StepOutline
from podreduce.spec.task_spec import OutputSpec
from podreduce.workdir.plan import Action, Graph
from podreduce.workdir.stages import Stage

_WITH_MORE_DATA = (
    "With more data, a map also gets tasks of its own where it would have too few otherwise, and "
    "so does a total order with several reducers."
)


def explanation(
    steps: Sequence[Step],
    outputs: Mapping[str, OutputSpec],
    reducers: int | None,
    settings: Settings,
) -> Iterator[str]:
    graph = Graph(step_plans_of(with_writers(steps, outputs), reducers))
    check_step_names(graph, settings.placements)
    outlines = outline_of(steps)
    width = max(len(step_name(outline.label)) for outline in outlines)
    yield "Steps:"
    for outline in outlines:
        step = next(each for each in steps if each.label == outline.label)
        yield f"  {step_name(outline.label):<{width}}  {described(outline)}{_columns_of(step)}"
    yield "Stages, each a wave of tasks:"
    waves, reasons = _stages(graph, settings._replace(may_emit=graph.may_emit(outputs)))
    for number, (first, *branches) in enumerate(waves, 1):
        yield f"  {number}. {_described_stage(graph, first, reasons)}"
        for stage in branches:
            yield f"  {'':{len(str(number))}}  beside it: {_described_stage(graph, stage, reasons)}"
    if any(stage.fused for wave in waves for stage in wave):
        yield _WITH_MORE_DATA
    if any(step.join for step in graph.steps):
        yield "A join with a large right side takes three more stages, for its keys."


def _described_stage(graph: Graph, stage: Stage, reasons: Mapping[Action, str]) -> str:
    names = (function_name(a.kind, step_name(graph.label(a))) for a in stage.actions)
    why = listed(list(dict.fromkeys(reasons[each] for each in stage.heads if each in reasons)))
    notes = [*(["in each round"] if stage.round else []), *([f"not fused: {why}"] if why else [])]
    return " + ".join(dict.fromkeys(names)) + (f"  ({'; '.join(notes)})" if notes else "")


def described(outline: StepOutline) -> str:
    inputs = (f"the input {name}" if name else "the inputs" for name in outline.inputs)
    facts = [f"reads {', '.join([*map(step_name, outline.reads), *inputs])}"]
    facts += [f"side input {step_name(label)}" for label in outline.side]
    facts += [f"joins {step_name(label)}" for label in outline.joins]
    facts += [f"repeats {outline.repeats}"] if outline.repeats else []
    facts += [f"in the loop {outline.rounds_of}"] if outline.rounds_of else []
    facts += ["shuffles"] if outline.shuffles else []
    facts += [f"writes the output {name}".strip() for name in outline.outputs]
    return "; ".join(facts)


def _columns_of(step: Step) -> str:
    """For each map that reads inputs, and whose code shows which columns it uses."""
    reads_inputs = not step.read and not all(isinstance(each, int) for each in step.origins)
    mappers = step.map if isinstance(step.map, Mapping) else {None: step.map}
    return "".join(
        f"; uses only the columns {', '.join(map(repr, used))}" + (f" of {name}" if name else "")
        for name, mapper in mappers.items()
        if reads_inputs
        and not isinstance(name, int)
        and (used := used_columns(mapper, step.value_columns))
    )


def _stages(graph: Graph, settings: Settings) -> tuple[list[list[Stage]], dict[Action, str]]:
    """Those of a job with next to no data, each with its branches, and why a map is not fused."""
    waves, sealed, reasons = list[list[Stage]](), list[Stage](), dict[Action, str]()
    while (state := GraphState(graph, sealed)).waiting:
        if (loop := loop_at_round_end(state)) is not None:
            ended = end_round(state, loop, is_over=True)
            sealed = [*ended.outside, ended.summary]
            continue
        heads, planner = state.next_heads(), StagePlanner(state, settings)
        if heads[0].kind == "map":
            stage = planner.map_stage("", heads, tasks=1, size=0)
        else:
            stage = planner.reduce_stage("", heads[0].step)
        branches = Branches(graph, settings, sealed, stage).to_begin()
        waves.append([stage, *(planner.map_stage("", each, tasks=1, size=0) for each in branches)])
        sealed += [replace(each, seal="-") for each in waves[-1]]
        reasons |= planner.fusion.reasons
    return waves, reasons
