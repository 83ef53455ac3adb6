"""What tasks do to the store, without the data. The real planner chooses the stages."""

from collections import defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from podreduce.planner.graph_state import GraphState
from podreduce.planner.lineage import surviving, without_garbage
from podreduce.planner.settings import Settings
from podreduce.planner.stage_planner import StagePlanner
from podreduce.spec.names import default_label
from podreduce.spec.protocol import Failure, NextStage, Report
from podreduce.spec.ranges import IndexSet
from podreduce.workdir.plan import Action, Edge, Graph, StepPlan
from podreduce.workdir.stages import MergeShape, Stage, merged_of


def random_graph(rng):
    steps = []
    for number in range(rng.choice((1, 1, 2, 3, 4))):
        origins = rng.sample([None, *range(number)], min(number + 1, rng.choice((1, 1, 2))))
        reducers, label = rng.randint(0, 3), default_label(number)
        steps.append(
            StepPlan(
                label=label,
                map_label=label,
                edges=[Edge(each, rng.choice(("plain", "absent", "tables"))) for each in origins],
                side={"s": rng.randrange(number)} if number and rng.random() < 0.2 else {},
                shuffles=reducers > 0,
                reducers=reducers or None,
                has_own_reducers=True,
            )
        )
    return Graph(steps)


@dataclass
class Receipt:
    uid: str
    epoch: int
    read: frozenset[str] = frozenset()  # the seals whose results it comes from
    damaged: bool = False
    is_outdated: bool = False  # it comes from code that a revision replaces


@dataclass
class Manifest:
    others: list[Stage]
    stage: Stage
    is_mended: bool

    @property
    def sealed(self):
        return [stage for stage in self.others if stage.seal]

    def makers(self, stage):
        return [each for each in self.sealed if set(each.makes) & set(stage.reads)]


class Store:
    """A revision changes the code of the function `edited`."""

    def __init__(self, rng):
        self.graph, self._rng = random_graph(rng), rng
        self._first_maps = rng.randint(1, 4)
        self.reused = rng.choice((0, rng.randint(0, self._first_maps)))
        self.edited = rng.choice([None, *self.graph.actions])
        self.receipts = defaultdict(list)  # by the stage's UID, and task index
        self.finished = set()  # every such pair that ever had a receipt
        self.chosen = {}  # by seal: a receipt for each task
        self.deleted = set()  # a stage's UID, and a result
        self.manifests = {}
        self.commits = {}  # by manifest: each stage, with its chosen receipts
        self.losses = 0

    def perform(self, assignment, uid):
        """Each kind of task has a method of its name."""
        if assignment.is_sharing:
            return Report()  # it writes only a journal
        return getattr(self, f"_{assignment.kind}")(assignment, uid)

    def damage(self, receipts):
        self.losses += 1
        for receipt in receipts:
            receipt.damaged = True

    def remove(self, receipts):
        self.losses += 1
        receipts.clear()

    def missing(self, seal):
        return self._missing(self.manifests[seal.manifest].stage)

    def _candidates(self, stage):
        redo = IndexSet.parse(stage.redo)
        return [
            [r for r in self.receipts[stage.uid, n] if n not in redo or r.epoch >= stage.redo_since]
            for n in range(stage.tasks)
        ]

    def _missing(self, stage):
        return [index for index, found in enumerate(self._candidates(stage)) if not found]

    def _choose(self, stage):
        return [max(found, key=lambda r: r.epoch) for found in self._candidates(stage)]

    def _plan(self, assignment, uid):
        revising, loss = assignment.revising, assignment.loss
        if revising and self.edited is None:
            return Report(Failure("CodeError", "it does not load", fatal=True))
        if not assignment.manifest:
            return self._launch([], uid, bool(revising))
        earlier, stages, void = self.manifests[assignment.manifest], [], []
        for stage in (*earlier.others, earlier.stage):
            lost = IndexSet.parse(loss.tasks) if loss and loss.stage == stage.number else ()
            is_begun = stage.seal or len(self._missing(stage)) < stage.tasks
            if revising and self.edited in stage.actions:
                void += [] if revising.keep_finished and is_begun else [stage.number]
            if lost or not stage.seal:
                redo = str(IndexSet(sorted({*lost, *self._missing(stage)})))
                stage = replace(stage, seal="", redo=redo, redo_since=assignment.epoch)
            stages.append(stage)
        is_mended = earlier.is_mended or bool(revising)
        return self._launch(surviving(self.graph, stages, void), uid, is_mended)

    def _launch(self, stages, uid, is_mended):
        settings = Settings(2, {}, None, self.reused > 0)
        stages = without_garbage(self.graph, stages)
        planner = StagePlanner(GraphState(self.graph, stages), settings)
        if stage := planner.state.stage_to_resume():
            stages = [each for each in stages if each is not stage]
            planner = StagePlanner(GraphState(self.graph, stages), settings)
            done = IndexSet.parse(stage.redo).complement(stage.tasks)
        else:
            stage = self._new_stage(planner, uid, is_mended)
            done = IndexSet(range(stage.reused))
        manifest = self.manifests[uid] = Manifest(stages, stage, is_mended)
        label, (earlier, later) = default_label(stage.step), planner.tasks_around(stage)
        chosen = NextStage(
            stage.number, stage.kind, stage.tasks, label, "", planner.state.is_last(stage)
        )
        return Report(
            counters={"tasks": sum(each.tasks for each in manifest.sealed) + len(done)},
            next=replace(chosen, reused=stage.reused, earlier=earlier, later=later),
            done=str(done),
        )

    def _new_stage(self, planner, uid, is_mended):
        heads = planner.state.next_heads()
        if heads[0].kind == "reduce":
            step = heads[0].step
            if merged_of(step) not in planner.state.makers and self._rng.random() < 0.3:
                return planner.merge_stage(uid, step, MergeShape(self._rng.randint(1, 2), 1))
            return planner.reduce_stage(uid, step)
        if heads[0] != Action(0, 0):
            return planner.map_stage(uid, heads, self._rng.randint(1, 3), 0)
        is_edited = self.edited == heads[0]
        reused = 0 if is_edited and is_mended else self.reused
        for index in range(reused):
            self.receipts[uid, index].append(Receipt("cached", -1, is_outdated=is_edited))
            self.finished.add((uid, index))
        return replace(planner.map_stage(uid, heads, self._first_maps, 0), reused=reused)

    def _map(self, assignment, uid):
        manifest = self.manifests[assignment.manifest]
        stage, makers = manifest.stage, manifest.makers(manifest.stage)
        if assignment.index == 0:
            self.deleted |= {(s.uid, result) for s in manifest.others for result in s.dropped}
        for maker in makers:
            if any((maker.uid, result) in self.deleted for result in stage.reads):
                return _lost(range(maker.tasks), maker.number)
            if damaged := _damaged(self.chosen[maker.seal]):
                return _lost(damaged[:1], maker.number)
        is_outdated = self.edited in stage.actions and not manifest.is_mended
        read = frozenset(maker.seal for maker in makers)
        self.receipts[stage.uid, assignment.index].append(
            Receipt(uid, assignment.epoch, read, is_outdated=is_outdated)
        )
        self.finished.add((stage.uid, assignment.index))
        return Report(counters={"tasks": 1})

    _merge = _reduce = _map

    def _seal(self, assignment, uid):
        manifest = self.manifests[assignment.manifest]
        if missing := self._missing(manifest.stage):
            return _lost(missing)
        self.chosen[uid] = self._choose(manifest.stage)
        stages = [*manifest.others, replace(manifest.stage, seal=uid)]
        return self._launch(stages, uid, manifest.is_mended)

    def _commit(self, assignment, uid):
        manifest = self.manifests[assignment.manifest]
        if missing := self._missing(manifest.stage):
            return _lost(missing)
        if damaged := _damaged(last := self._choose(manifest.stage)):
            return _lost(damaged)
        stages = [*((s, self.chosen[s.seal]) for s in manifest.others), (manifest.stage, last)]
        self.commits[assignment.manifest] = stages
        return Report(counters={"tasks": sum(stage.tasks for stage, _ in stages)})

    def _cleanup(self, assignment, uid):
        return Report()


def _damaged(receipts):
    return [index for index, receipt in enumerate(receipts) if receipt.damaged]


def _lost(indexes, stage=None):
    return Report(Failure("OutputLost", "gone", lost=str(IndexSet(indexes)), stage=stage))
