"""Planning a job again after a loss or a resume, and keeping the stages that are still valid.

A task that finds its input missing or damaged reports which earlier tasks made it. The master then
starts a new plan, which opens that stage again with only those tasks to run, provided that their
own input still exists. Unlike in Spark, every stage that has read the lost output runs again whole,
even its finished tasks, since a task may give other pairs the second time. `lineage.py` finds those
stages.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec.structs import replace

from podreduce.cache.environment import Environment
from podreduce.cache.folder import CacheFolder
from podreduce.cache.slots import read_reused
from podreduce.errors import OutputLost
from podreduce.planner.lineage import surviving
from podreduce.planner.next_stage import plan_next_stage
from podreduce.planner.sealing import JobProgress
from podreduce.planner.settings import Settings
from podreduce.spec.names import function_name, owner_name
from podreduce.spec.protocol import PLAN_STAGE, Loss, Report
from podreduce.spec.ranges import IndexSet
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import Counters
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.plan import Action, Graph, Plan
from podreduce.workdir.receipts import reopened
from podreduce.workdir.results import read_results
from podreduce.workdir.stages import Stage


def valid_stages(workdir: Workdir, manifest: Manifest) -> list[Stage]:
    """The stages that a plan can keep. An unsealed one lists its unfinished tasks in `redo`."""
    loss, stages = workdir.assignment.loss, [*manifest.others, manifest.stage]
    invalid = [stage.number for stage in stages if _must_come_apart(workdir, manifest.graph, stage)]
    # Of a loop's finished rounds, no single task can run again.
    if loss and (
        not loss.tasks or any(s.finished_rounds and s.represents(loss.stage) for s in stages)
    ):
        invalid, loss = [*invalid, loss.stage], None
    unsealed = [
        _reopened(workdir, stage, loss if loss and loss.stage == stage.number else None)
        for stage in stages
    ]
    return surviving(manifest.graph, unsealed, invalid)


def without_lost_entries(workdir: Workdir, manifest: Manifest) -> Plan:
    """The stage that lost them may be planned anew, and must not find them in the cache again."""
    plan, loss = manifest.plan, workdir.assignment.loss
    if not (plan.cache and loss):
        return plan
    for stage in (*manifest.others, manifest.stage):
        if stage.reused and stage.number == loss.stage:
            with suppress(OutputLost):
                urls = read_reused(workdir, stage).receipts
                lost = IndexSet.parse(loss.tasks).below(stage.reused)
                CacheFolder(workdir, plan.cache).discard([urls[task] for task in lost])
    return replace(plan, cache=replace(plan.cache, refresh=True)) if loss.is_repeated else plan


def _must_come_apart(workdir: Workdir, graph: Graph, stage: Stage) -> bool:
    """Whether a step that is fused into an unfinished stage has since got settings of its own."""
    settings = Settings.of(workdir.assignment)

    def differs(action: Action, head: Action) -> bool:
        name = owner_name(graph.label(action))
        is_placed_apart = settings.placement(graph, action) != settings.placement(graph, head)
        is_sized_apart = settings.own_sizing(graph, action) != settings.own_sizing(graph, head)
        return (is_placed_apart and function_name("map", name) in settings.placements) or (
            is_sized_apart and name in settings.step_sizings
        )

    return not stage.seal and any(
        graph.edge(action).kind != "absent" and differs(action, stage.heads[0])
        for action in stage.fused
    )


def _reopened(workdir: Workdir, stage: Stage, loss: Loss | None) -> Stage:
    if not loss:
        return stage if stage.seal else reopened(workdir, stage)
    distrusted = range(stage.reused if loss.is_repeated else 0)
    return reopened(workdir, stage, [*IndexSet.parse(loss.tasks).below(stage.tasks), *distrusted])


def resume(
    workdir: Workdir,
    earlier: Manifest,
    plan: Plan,
    stages: Sequence[Stage],
    environment: Environment,
) -> Report:
    """Plans the next stage after `stages`, and drops any of them that turns out to be lost.

    Raises `OutputLost` only if the plan's own documents are lost.
    """
    while True:
        try:
            counters = Counters()
            # Only the counters are kept, since the lists of files of all stages may not fit.
            sealed = [read_results(workdir, stage).counters for stage in stages if stage.seal]
            for each in filter(None, [plan.counters, *sealed]):
                counters.add(each)
            garbage = _invalid_folders(workdir, earlier, {stage.uid for stage in stages})
            return plan_next_stage(
                workdir,
                plan,
                JobProgress(stages, counters, {}, garbage, earlier.forgotten),
                environment,
            )
        except OutputLost as loss:
            if loss.stage is None or loss.stage == PLAN_STAGE:
                raise
            stages = surviving(Graph(plan.steps), stages, [loss.stage])


def _invalid_folders(workdir: Workdir, earlier: Manifest, kept: Collection[str]) -> list[str]:
    invalid = (stage for stage in (*earlier.others, earlier.stage) if stage.uid not in kept)
    return [*earlier.garbage, *(workdir.scratch.results(stage.uid) for stage in invalid)]
