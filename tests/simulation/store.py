"""What tasks do to the store: receipts, manifests and the commit, without the data."""

from collections import defaultdict
from dataclasses import dataclass

from podreduce.schedule.stages import manifests_before, stages_of
from podreduce.spec.protocol import WORKER_VERSION, Failure, Report
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import StepShape


@dataclass
class Receipt:
    uid: str
    epoch: int
    damaged: bool = False
    is_outdated: bool = False  # it comes from code that a revision replaces


@dataclass
class Manifest:
    lineage: tuple[str, ...]  # the manifests that it follows from, and itself
    receipts: list[Receipt]
    tasks: int  # the counter that every map and reduce task adds one to
    is_outdated: bool = False


class Store:
    """A step is its maps, merges and reducers. A revision changes the code of stage `edited`."""

    def __init__(self, steps, reused, choose):
        self.steps, self.reused = steps, reused
        self.stages = stages_of([StepShape(maps=m, merges=g, reducers=r) for m, g, r in steps])
        self.edited = choose([None, *(s for s in self.stages if s.kind in ("map", "reduce"))])
        self.revisions = {}  # by plan, then by manifest: the epoch from which receipts count
        self.receipts = defaultdict(list)  # by the manifest that was read, and task index
        self.manifests = {}
        self.commits = []
        self.losses = 0

    def perform(self, assignment, uid):
        """Each kind of task has a method of its name."""
        return getattr(self, f"_{assignment.kind}")(assignment, uid)

    def damage(self, receipts):
        self.losses += 1
        for receipt in receipts:
            receipt.damaged = True

    def remove(self, receipts):
        self.losses += 1
        receipts.clear()

    def missing(self, seal):
        return [index for index, found in enumerate(self._candidates(seal)) if not found]

    def _read(self, assignment):
        """The UID of the manifest that the attempt's stage reads."""
        writer = self.stages[self.stages[assignment.stage].reads]
        return assignment.manifests[manifests_before(writer, self.stages)]

    def _candidates(self, seal):
        sealed, read = self.stages[self.stages[seal.stage].goes_back_to], self._read(seal)
        since = self.revisions.get(seal.revision, {}).get(read, 0)
        return [
            [r for r in self.receipts[read, index] if r.epoch >= since or not since]
            for index in range(sealed.tasks)
        ]

    def _next_manifest(self, seal, uid):
        chosen = [max(found, key=lambda r: r.epoch) for found in self._candidates(seal)]
        read = self.manifests[self._read(seal)]
        is_outdated = read.is_outdated or any(receipt.is_outdated for receipt in chosen)
        return Manifest((*read.lineage, uid), chosen, read.tasks + len(chosen), is_outdated)

    def _plan(self, assignment, uid):
        shape = {"steps": [(m, r) for m, _, r in self.steps], "worker_version": WORKER_VERSION}
        if assignment.revising:
            if self.edited is None:
                return Report(Failure("CodeError", "it does not load", fatal=True))
            if kept := self._kept_stages(assignment, uid):
                return Report(kept_stages=kept, **shape)
        self.manifests[uid] = Manifest((uid,), [], 0)
        is_edited = self.edited is self.stages[1] and not assignment.revising
        for index in range(self.reused):
            self.receipts[uid, index].append(Receipt("cached", -1, is_outdated=is_edited))
        return Report(reused=self.reused, counters={"tasks": self.reused}, **shape)

    def _kept_stages(self, assignment, uid):
        revising, edited = assignment.revising, (self.edited.kind, self.edited.step)
        self.revisions[uid] = {}
        for kept, stage in enumerate(revising.stages):
            if (stage.kind, stage.step) == edited and not (
                revising.keep_finished and stage.finished
            ):
                self.revisions[uid][stage.manifest] = assignment.epoch
                return kept
        return len(revising.stages)

    def _map(self, assignment, uid):
        read = self._read(assignment)
        if damaged := _damaged(self.manifests[read].receipts):
            return _lost(damaged[:1])
        is_mended = assignment.revision or assignment.manifests[0] in self.revisions
        is_outdated = self.stages[assignment.stage] is self.edited and not is_mended
        self.receipts[read, assignment.index].append(
            Receipt(uid, assignment.epoch, False, is_outdated)
        )
        return Report(counters={"tasks": 1})

    _merge = _reduce = _map

    def _seal(self, assignment, uid):
        if missing := self.missing(assignment):
            return Report(Failure("TooEarly", "")) if assignment.early else _lost(missing)
        manifest = self.manifests[uid] = self._next_manifest(assignment, uid)
        following = self.stages[assignment.stage + 1]
        merges = following.tasks if following.kind == "merge" else 0
        return Report(counters={"tasks": manifest.tasks}, merges=merges)

    def _commit(self, assignment, uid):
        if missing := self.missing(assignment):
            return _lost(missing)
        manifest = self._next_manifest(assignment, uid)
        if damaged := _damaged(manifest.receipts):
            return _lost(damaged)
        self.commits.append(manifest)
        return Report(counters={"tasks": manifest.tasks})

    def _cleanup(self, assignment, uid):
        return Report()


def _damaged(receipts):
    return [index for index, receipt in enumerate(receipts) if receipt.damaged]


def _lost(indexes):
    return Report(Failure("OutputLost", "gone", lost=str(IndexSet(indexes))))
