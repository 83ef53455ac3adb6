"""How a plan or a seal ends: it writes the manifest of the next stage, and tells the master.

The report to the master holds little more than the kind and the number of the tasks. They find all
else in the manifest, whose name is the UID of the attempt that wrote it.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from podreduce.cache.environment import Environment
from podreduce.cache.keys import task_inputs
from podreduce.cache.lookup import Lookup
from podreduce.cache.slots import write_slots
from podreduce.common.messages import listed, shortened
from podreduce.errors import JobError, OutputLost
from podreduce.planner.graph_state import GraphState
from podreduce.planner.lineage import without_garbage
from podreduce.planner.sealing import JobProgress, seal
from podreduce.planner.settings import Settings
from podreduce.planner.split_assigner import SplitAssigner
from podreduce.planner.stage_planner import StagePlanner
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
from podreduce.workdir.access import Workdir
from podreduce.workdir.manifest import AnyInput, Manifest, MapInput, read_manifest
from podreduce.workdir.plan import Action, Graph, Plan
from podreduce.workdir.stages import Stage

_MOST_PASSED_LISTED = 300


def plan_next_stage(
    workdir: Workdir, plan: Plan, job_progress: JobProgress, environment: Environment
) -> Report:
    """Chooses a new stage, or an unsealed one whose turn has come again.

    A stage whose results are all in the cache is sealed at once, and costs no pod.
    """
    check_step_names(Graph(plan.steps), workdir.assignment.placements)
    passed = deque[PassedStage](maxlen=_MOST_PASSED_LISTED)
    for number in count():
        spare_uid = f"{workdir.uid}-{number}"
        manifest, chosen, todo = _next_manifest(workdir, plan, job_progress, environment, spare_uid)
        stage = manifest.stage
        functions = list(dict.fromkeys(map(manifest.graph.function, stage.actions)))
        if stage.uid != spare_uid:
            break
        save(workdir.store, workdir.scratch.manifest(spare_uid), manifest)
        try:
            later = seal(workdir, manifest, spare_uid)
        except OutputLost:  # its own seal will meet this again, and tell the master
            break
        passed.append(PassedStage(chosen, functions))
        job_progress = later._replace(
            garbage=[*manifest.garbage, *later.garbage],
            forgotten=[*manifest.forgotten, *later.forgotten],
        )
    save(workdir.store, workdir.scratch.manifest(workdir.uid), manifest)
    done = IndexSet.parse(ranges.widened(todo, RANGES_BYTES)).complement(stage.tasks)
    return Report(
        counters=manifest.counters.merged(),
        warning=manifest.counters.latest_warning,
        next=chosen,
        done=str(done),
        input_shards=manifest.input.input_shards if isinstance(manifest.input, MapInput) else [],
        reuse=". ".join(stats.line(name) for name, stats in stage.cache_stats.items()),
        details=Details(functions=functions, passed=list(passed)),
    )


def _next_manifest(
    workdir: Workdir,
    plan: Plan,
    job_progress: JobProgress,
    environment: Environment,
    spare_uid: str,
) -> tuple[Manifest, NextStage, str]:
    """Also returns the tasks that have to run. If none has to, the stage gets `spare_uid`."""
    graph, assignment = Graph(plan.steps), workdir.assignment
    settings = Settings.of(assignment, plan.split_size, plan.cache is not None)
    stages = without_garbage(graph, job_progress.stages)
    garbage = [*job_progress.garbage, *_newly_dropped(workdir, job_progress.stages, stages)]
    planner = StagePlanner(GraphState(graph, stages), settings)
    if stage := planner.state.stage_to_resume():
        stage_input = _input_of(workdir, stage)
        stages = [each for each in stages if each is not stage]
        planner, todo = StagePlanner(GraphState(graph, stages), settings), stage.redo
    else:
        assigner = SplitAssigner(workdir, plan, planner, settings, job_progress.known)
        stage, stage_input = assigner.next_stage()
        job_progress.counters.warn(assigner.warnings)
        if plan.cache:
            inputs = task_inputs(graph, stage, stage_input, assigner.entries, assigner.checksums)
            slots, receipts, cache_stats = Lookup(workdir, plan, environment).match(
                stage, stage_input, inputs
            )
            is_passed = len(receipts) == stage.tasks and not planner.state.is_last(stage)
            uid = spare_uid if is_passed else stage.uid
            stage = replace(stage, uid=uid, reused=len(receipts), cache_stats=cache_stats)
            write_slots(workdir, uid, slots, receipts)
            to_run = [each.position for each in slots[stage.reused :]]
        else:
            to_run = list(range(stage.tasks))
        stage_input = assigner.finished(stage, stage_input, to_run)
        todo = str(IndexSet(range(stage.reused, stage.tasks)))
    manifest = Manifest(
        plan=plan,
        counters=job_progress.counters,
        others=stages,
        stage=stage,
        input=stage_input,
        garbage=garbage,
        forgotten=list(job_progress.forgotten),
        is_resumed=assignment.resumed,
    )
    return manifest, _for_the_master(graph, planner, stage, stage_input), todo


def check_step_names(graph: Graph, placements: Iterable[str]) -> None:
    names = list(dict.fromkeys(owner_name(step.label) for step in graph.steps))
    for name in (key.partition(".")[0] for key in placements if "." in key):
        if name not in names:
            raise JobError(
                "InvalidSpec",
                f"spec.steps has {name!r}, but no step has that name. The job's steps are "
                f"{listed(names)}. Name one with name={name!r}.",
            )


def _input_of(workdir: Workdir, stage: Stage) -> AnyInput:
    try:
        return read_manifest(workdir, stage.uid).input
    except OutputLost as error:
        raise OutputLost(str(error), (), stage.number) from None


def _newly_dropped(
    workdir: Workdir, before: Sequence[Stage], after: Sequence[Stage]
) -> Iterator[str]:
    known = {(stage.uid, dataset) for stage in before for dataset in stage.dropped}
    for stage in after:
        for dataset in stage.dropped:
            if (stage.uid, dataset) not in known:
                yield workdir.scratch.result(stage.uid, stage.folder_of(dataset))


def _for_the_master(
    graph: Graph, planner: StagePlanner, stage: Stage, stage_input: AnyInput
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
        is_last=planner.state.is_last(stage),
        reused=stage.reused,
        largest_input=stage_input.largest_input,
        earlier=earlier,
        later=later,
    )
