"""How a plan or a seal ends: it writes the manifest of the next stage, and tells the master.

The report to the master holds little more than the kind and the number of the tasks. They find all
else in the manifest, whose name is the UID of the attempt that wrote it.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from podreduce.cache.environment import Environment
from podreduce.common.messages import listed, shortened
from podreduce.errors import JobError, OutputLost
from podreduce.planner.choosing import ReadyStage, StageChooser
from podreduce.planner.sealing import JobProgress, seal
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
from podreduce.workdir.manifest import Manifest, MapInput
from podreduce.workdir.plan import Action, Graph, Plan
from podreduce.workdir.stages import Stage

_MOST_PASSED_LISTED = 300


def plan_next_stage(
    workdir: Workdir, plan: Plan, job_progress: JobProgress, environment: Environment
) -> Report:
    """Chooses a new stage, or an unsealed one whose turn has come again.

    A stage whose results are all in the cache is sealed at once, and costs no pod.
    """
    if not plan.code.until:  # which leaves steps out
        check_step_names(Graph(plan.steps), workdir.assignment.placements)
    passed = deque[PassedStage](maxlen=_MOST_PASSED_LISTED)
    for number in count():
        spare_uid = f"{workdir.uid}-{number}"
        manifest, chosen, todo = _next_manifest(workdir, plan, job_progress, environment, spare_uid)
        stage, functions = manifest.stage, _functions_of(manifest)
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
    done = IndexSet.parse(ranges.widened(str(todo), RANGES_BYTES)).complement(chosen.tasks)
    return Report(
        counters=manifest.counters.merged(),
        warning=manifest.counters.latest_warning,
        next=chosen,
        done=str(done),
        input_shards=manifest.input.input_shards if isinstance(manifest.input, MapInput) else [],
        reuse=". ".join(stats.line(name) for name, stats in stage.cache_stats.items()),
        details=Details(
            functions=functions,
            passed=list(passed),
            totals=manifest.counters.metrics,
            rounds={
                plan.steps[ended.loop].label: ended.rounds + (not ended.is_over)
                for other in manifest.others
                if (ended := other.finished_rounds)
            },
        ),
    )


def _next_manifest(
    workdir: Workdir,
    plan: Plan,
    job_progress: JobProgress,
    environment: Environment,
    spare_uid: str,
) -> tuple[Manifest, NextStage, IndexSet]:
    """Also returns the tasks that have to run, as the master numbers them."""
    chooser = StageChooser(workdir, plan, job_progress, environment)
    garbage = [*job_progress.garbage, *_newly_dropped(workdir, job_progress.stages, chooser.others)]
    first, *branches = chosen = chooser.choose(spare_uid)
    manifest = Manifest(
        plan=plan,
        counters=job_progress.counters,
        others=[*chooser.others, *(each.stage for each in branches)],
        stage=first.stage,
        input=first.input,
        branches=[each.stage.uid for each in branches],
        garbage=garbage,
        forgotten=list(job_progress.forgotten),
        is_resumed=workdir.assignment.resumed,
    )
    begun_before = {stage.uid for stage in job_progress.stages}
    for stage, stage_input, _ in (each for each in branches if each.stage.uid not in begun_before):
        own = replace(manifest, others=[], stage=stage, input=stage_input, branches=[])
        save(workdir.store, workdir.scratch.manifest(stage.uid), own)
    todo = IndexSet(each.stage.first_task + task for each in chosen for task in each.todo)
    return manifest, _for_the_master(chooser.planner(), chosen), todo


def _functions_of(manifest: Manifest) -> list[str]:
    """The dashboard forgets a stage that is planned again, so its finished branches stay listed."""
    stage = manifest.stage
    branches = [each for each in manifest.others if each.runs_beside in stage.heads]
    actions = (action for each in (stage, *branches) for action in each.actions)
    return list(dict.fromkeys(map(manifest.graph.function, actions)))


def check_step_names(graph: Graph, placements: Iterable[str]) -> None:
    names = list(dict.fromkeys(owner_name(step.label) for step in graph.steps))
    for name in (key.partition(".")[0] for key in placements if "." in key):
        if name not in names:
            raise JobError(
                "InvalidSpec",
                f"spec.steps has {name!r}, but no step has that name. The job's steps are "
                f"{listed(names)}. Name one with name={name!r}.",
            )


def _newly_dropped(
    workdir: Workdir, before: Sequence[Stage], after: Sequence[Stage]
) -> Iterator[str]:
    known = {(stage.uid, dataset) for stage in before for dataset in stage.dropped}
    for stage in after:
        for dataset in stage.dropped:
            if (stage.uid, dataset) not in known:
                yield workdir.scratch.result(stage.uid, stage.folder_of(dataset))


def _for_the_master(planner: StagePlanner, chosen: Sequence[ReadyStage]) -> NextStage:
    graph, running, stage = planner.state.graph, [each.stage for each in chosen], chosen[0].stage
    actions = [action for each in running for action in each.actions] or [Action(stage.step)]
    names = dict.fromkeys(step_name(graph.steps[action.step].label) for action in actions)
    is_plain = not any(step.label for step in graph.steps)
    earlier, later = planner.tasks_around(*running)
    return NextStage(
        stage.number,
        stage.kind,
        sum(each.tasks for each in running),
        label=graph.label(actions[0]),
        steps="" if is_plain else shortened("+".join(names), LONGEST_STEPS),
        round=stage.round,
        is_last=planner.state.is_last(*running),
        reused=stage.reused,
        largest_input=max(each.input.largest_input for each in chosen),
        earlier=earlier,
        later=later,
    )
