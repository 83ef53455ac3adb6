"""Choosing the stage that runs next, with its branches, and storing what its tasks will read.

It is an unsealed stage whose turn has come again, or else a new one. With a cache, the tasks of a
new one are looked up.
"""

from typing import NamedTuple

from msgspec.structs import replace

from podreduce.cache.environment import Environment
from podreduce.cache.keys import task_inputs
from podreduce.cache.lookup import Lookup
from podreduce.cache.slots import write_slots
from podreduce.planner.branches import Branches
from podreduce.planner.graph_state import GraphState
from podreduce.planner.lineage import without_garbage
from podreduce.planner.sealing import JobProgress
from podreduce.planner.settings import Settings
from podreduce.planner.split_assigner import SplitAssigner
from podreduce.planner.stage_planner import StagePlanner
from podreduce.spec.limits import MAX_TASKS
from podreduce.spec.ranges import IndexSet
from podreduce.workdir.access import Workdir
from podreduce.workdir.branches import branch_uid, input_of, joined
from podreduce.workdir.manifest import AnyInput
from podreduce.workdir.plan import Action, Graph, Plan
from podreduce.workdir.stages import Stage


class ReadyStage(NamedTuple):
    """A stage whose tasks can start."""

    stage: Stage
    input: AnyInput
    todo: IndexSet  # the tasks that have to run


class StageChooser:
    """Chooses the next stage and its branches. `others` are the job's remaining stages."""

    def __init__(
        self, workdir: Workdir, plan: Plan, job_progress: JobProgress, environment: Environment
    ) -> None:
        self._workdir, self._plan, self._environment = workdir, plan, environment
        self._progress = job_progress
        self._graph = graph = Graph(plan.steps)
        settings = Settings.of(workdir.assignment, plan.split_size, plan.cache is not None)
        self._settings = settings._replace(may_emit=graph.may_emit(plan.outputs))
        self.others = without_garbage(graph, job_progress.stages)

    def planner(self, *running: Stage) -> StagePlanner:
        return StagePlanner(GraphState(self._graph, [*self.others, *running]), self._settings)

    def choose(self, spare_uid: str) -> list[ReadyStage]:
        """If the cache has the results of all its tasks, the stage gets `spare_uid`."""
        planner, uid = self.planner(), self._workdir.uid
        if stage := planner.state.stage_to_resume():
            chosen = [self._resumed(stage)]
        else:
            chosen = [self._begun(planner, planner.state.next_heads(), uid, spare_uid)]
        branches = Branches(self._graph, self._settings, self.others, chosen[0].stage)
        for stage in branches.to_resume():
            if sum(each.stage.tasks for each in chosen) + stage.tasks <= MAX_TASKS:
                chosen.append(self._resumed(stage))
        for heads in branches.to_begin():
            planner = self.planner(*(each.stage for each in chosen))
            branch = self._begun(planner, heads, branch_uid(uid, len(chosen)), spare_uid)
            if sum(each.stage.tasks for each in (*chosen, branch)) > MAX_TASKS:
                break
            chosen.append(branch)
        stages = joined([each.stage for each in chosen])
        return [each._replace(stage=stage) for each, stage in zip(chosen, stages, strict=True)]

    def _resumed(self, stage: Stage) -> ReadyStage:
        self.others = [each for each in self.others if each is not stage]
        return ReadyStage(stage, input_of(self._workdir, stage), IndexSet.parse(stage.redo))

    def _begun(
        self, planner: StagePlanner, heads: list[Action], uid: str, spare_uid: str
    ) -> ReadyStage:
        workdir, plan, graph = self._workdir, self._plan, self._graph
        assigner = SplitAssigner(workdir, plan, planner, self._settings, self._progress.known)
        stage, stage_input = assigner.next_stage(heads)
        self._progress.counters.warn(assigner.warnings)
        if plan.cache:
            inputs = task_inputs(graph, stage, stage_input, assigner.entries, assigner.checksums)
            slots, receipts, cache_stats = Lookup(workdir, plan, self._environment).match(
                stage, stage_input, inputs
            )
            is_passed = len(receipts) == stage.tasks and not planner.state.is_last(stage)
            uid = spare_uid if is_passed else uid
            stage = replace(stage, reused=len(receipts), cache_stats=cache_stats)
            write_slots(workdir, uid, slots, receipts)
            to_run = [each.position for each in slots[stage.reused :]]
        else:
            to_run = list(range(stage.tasks))
        stage = replace(stage, uid=uid)
        stage_input = assigner.finished(stage, stage_input, to_run)
        return ReadyStage(stage, stage_input, IndexSet(range(stage.reused, stage.tasks)))
