"""How a plan or a seal ends: it writes the manifest of the next stage, and tells the master."""

from collections.abc import Iterable, Iterator, Sequence

from podreduce.errors import JobError, OutputLost
from podreduce.messages import listed, shortened
from podreduce.planning.briefing import Briefer
from podreduce.planning.stages import Settings, StagePlanner
from podreduce.planning.standing import Standing
from podreduce.planning.upkeep import without_garbage
from podreduce.spec import ranges
from podreduce.spec.names import owner_name, step_name
from podreduce.spec.protocol import LONGEST_STEPS, RANGES_BYTES, Details, NextStage, Report
from podreduce.spec.ranges import IndexSet
from podreduce.store.documents import save
from podreduce.workdir.ledger import FIRST_MAP_STAGE, Stage, Trace
from podreduce.workdir.manifest import Briefing, Manifest, read_manifest
from podreduce.workdir.plan import Action, Graph, Plan
from podreduce.workdir.results import StageResults
from podreduce.workdir.tally import Tally
from podreduce.worker.context import Context


def launch(
    context: Context,
    plan: Plan,
    stages: Sequence[Stage],
    tally: Tally,
    known: dict[str, StageResults],
    garbage: Sequence[str] = (),
    forgotten: Sequence[Trace] = (),
) -> Report:
    """`stages` are those that count. An unsealed one goes on when its turn has come."""
    graph, assignment = Graph(plan.steps), context.assignment
    settings = Settings(
        assignment.parallelism, assignment.placements, plan.split_size, plan.cache is not None
    )
    check_step_names(graph, assignment.placements)
    cached = [FIRST_MAP_STAGE] if plan.cache else []
    earlier, stages = stages, without_garbage(graph, stages, kept=cached)
    planner = StagePlanner(Standing(graph, stages), settings)
    if stage := planner.standing.due_again():
        briefing = _briefing_of(context, stage)
        stages = [each for each in stages if each is not stage]
        planner, todo = StagePlanner(Standing(graph, stages), settings), stage.redo
    else:
        briefer = Briefer(context, plan, planner, settings, known)
        stage, briefing = briefer.next_stage()
        tally.warn(briefer.warnings)
        todo = str(IndexSet(range(stage.reused, stage.tasks)))
    manifest = Manifest(
        plan=plan,
        tally=tally,
        others=list(stages),
        stage=stage,
        briefing=briefing,
        garbage=[*garbage, *_newly_dropped(context, earlier, stages)],
        forgotten=list(forgotten),
        resumed=assignment.resumed,
    )
    save(context.store, context.scratch.manifest(context.uid), manifest)
    done = IndexSet.parse(ranges.widened(todo, RANGES_BYTES)).complement(stage.tasks)
    return Report(
        counters=tally.all_counters(),
        warning=tally.latest_warning,
        next=_for_the_master(graph, planner, stage, briefing),
        done=str(done),
        input_shards=briefing.input_shards,
        reuse=plan.reuse if assignment.kind == "plan" else "",
        details=Details(functions=list(dict.fromkeys(map(graph.function, stage.actions)))),
    )


def check_step_names(graph: Graph, placements: Iterable[str]) -> None:
    names = list(dict.fromkeys(owner_name(step.label) for step in graph.steps))
    for name in (key.partition(".")[0] for key in placements if "." in key):
        if name not in names:
            raise JobError(
                "InvalidSpec",
                f"spec.steps has {name!r}, but no step has that name. The job's steps are "
                f"{listed(names)}. Name one with name={name!r}.",
            )


def _briefing_of(context: Context, stage: Stage) -> Briefing:
    try:
        return read_manifest(context.workdir, stage.uid).briefing
    except OutputLost as error:
        raise OutputLost(str(error), (), stage.number) from None


def _newly_dropped(
    context: Context, before: Sequence[Stage], after: Sequence[Stage]
) -> Iterator[str]:
    known = {(stage.uid, result) for stage in before for result in stage.dropped}
    for stage in after:
        for result in stage.dropped:
            if (stage.uid, result) not in known:
                yield context.scratch.result(stage.uid, stage.folder_of(result))


def _for_the_master(
    graph: Graph, planner: StagePlanner, stage: Stage, briefing: Briefing
) -> NextStage:
    actions = stage.actions or [Action(stage.step)]
    names = dict.fromkeys(step_name(graph.steps[action.step].label) for action in actions)
    is_plain = not any(step.label for step in graph.steps)
    earlier, later = planner.tasks_around(stage)
    return NextStage(
        stage.number,
        stage.kind,
        stage.tasks,
        label=graph.label(actions[0]),
        steps="" if is_plain else shortened("+".join(names), LONGEST_STEPS),
        round=stage.round,
        is_last=planner.standing.is_last(stage),
        reused=stage.reused,
        largest_input=briefing.largest_input,
        earlier=earlier,
        later=later,
    )
