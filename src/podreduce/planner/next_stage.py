"""How a plan or a seal ends: it writes the manifest of the next stage, and tells the master."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from podreduce.cache.environment import Present
from podreduce.cache.keys import task_inputs
from podreduce.cache.lookup import Lookup
from podreduce.cache.slots import write_tickets
from podreduce.common.messages import listed, shortened
from podreduce.errors import JobError, OutputLost
from podreduce.planner.graph_state import Standing
from podreduce.planner.lineage import without_garbage
from podreduce.planner.sealing import SoFar, seal
from podreduce.planner.split_assigner import Briefer
from podreduce.planner.stage_planner import Settings, StagePlanner
from podreduce.spec import ranges
from podreduce.spec.names import owner_name, step_name
from podreduce.spec.protocol import (
    LONGEST_STEPS,
    RANGES_BYTES,
    Details,
    NextStage,
    PassedStage,
    Report,
)
from podreduce.spec.ranges import IndexSet
from podreduce.storage.documents import save
from podreduce.workdir.manifest import Briefing, Manifest, read_manifest
from podreduce.workdir.plan import Action, Graph, Plan
from podreduce.workdir.stages import Stage
from podreduce.worker.context import Context

_MOST_PASSED_LISTED = 300


def launch(context: Context, plan: Plan, so_far: SoFar, present: Present) -> Report:
    """An unsealed stage goes on when its turn has come.

    A stage that the cache has whole is sealed at once, and costs no pod.
    """
    check_step_names(Graph(plan.steps), context.assignment.placements)
    passed = deque[PassedStage](maxlen=_MOST_PASSED_LISTED)
    for number in count():
        spare_uid = f"{context.uid}-{number}"
        manifest, chosen, todo = _next_manifest(context, plan, so_far, present, spare_uid)
        stage = manifest.stage
        functions = list(dict.fromkeys(map(manifest.graph.function, stage.actions)))
        if stage.uid != spare_uid:
            break
        save(context.store, context.scratch.manifest(spare_uid), manifest)
        try:
            later = seal(context, manifest, spare_uid)
        except OutputLost:  # its own seal will meet this again, and tell the master
            break
        passed.append(PassedStage(chosen, functions))
        so_far = later._replace(
            garbage=[*manifest.garbage, *later.garbage],
            forgotten=[*manifest.forgotten, *later.forgotten],
        )
    save(context.store, context.scratch.manifest(context.uid), manifest)
    done = IndexSet.parse(ranges.widened(todo, RANGES_BYTES)).complement(stage.tasks)
    return Report(
        counters=manifest.tally.all_counters(),
        warning=manifest.tally.latest_warning,
        next=chosen,
        done=str(done),
        input_shards=manifest.briefing.input_shards,
        reuse=". ".join(account.line(name) for name, account in stage.accounts.items()),
        details=Details(functions=functions, passed=list(passed)),
    )


def _next_manifest(
    context: Context, plan: Plan, so_far: SoFar, present: Present, spare_uid: str
) -> tuple[Manifest, NextStage, str]:
    """With the tasks that have to run. If the cache has them all, the stage gets `spare_uid`."""
    graph, assignment = Graph(plan.steps), context.assignment
    settings = Settings(
        assignment.parallelism, assignment.placements, plan.split_size, plan.cache is not None
    )
    stages = without_garbage(graph, so_far.stages)
    garbage = [*so_far.garbage, *_newly_dropped(context, so_far.stages, stages)]
    planner = StagePlanner(Standing(graph, stages), settings)
    if stage := planner.standing.due_again():
        briefing = _briefing_of(context, stage)
        stages = [each for each in stages if each is not stage]
        planner, todo = StagePlanner(Standing(graph, stages), settings), stage.redo
    else:
        briefer = Briefer(context, plan, planner, settings, so_far.known)
        stage, briefing = briefer.next_stage()
        so_far.tally.warn(briefer.warnings)
        if plan.cache:
            inputs = task_inputs(graph, stage, briefing, briefer.entries, briefer.checksums)
            tickets, receipts, accounts = Lookup(context, plan, present).match(
                stage, briefing, inputs
            )
            is_passed = len(receipts) == stage.tasks and not planner.standing.is_last(stage)
            uid = spare_uid if is_passed else stage.uid
            stage = replace(stage, uid=uid, reused=len(receipts), accounts=accounts)
            write_tickets(context.workdir, uid, tickets, receipts)
            to_run = [each.position for each in tickets[stage.reused :]]
        else:
            to_run = list(range(stage.tasks))
        briefing = briefer.finished(stage, briefing, to_run)
        todo = str(IndexSet(range(stage.reused, stage.tasks)))
    manifest = Manifest(
        plan=plan,
        tally=so_far.tally,
        others=stages,
        stage=stage,
        briefing=briefing,
        garbage=garbage,
        forgotten=list(so_far.forgotten),
        is_resumed=assignment.resumed,
    )
    return manifest, _for_the_master(graph, planner, stage, briefing), todo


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
