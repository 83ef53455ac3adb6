"""What tasks do to the store: receipts, manifests and the commit, without the data."""

from collections import defaultdict
from dataclasses import dataclass

from podreduce.schedule.stages import manifests_before, stages_of
from podreduce.spec.protocol import Failure, Report
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import StepShape


@dataclass
class Receipt:
    uid: str
    epoch: int
    damaged: bool = False


@dataclass
class Manifest:
    lineage: tuple[str, ...]  # the manifests that it follows from, and itself
    receipts: list[Receipt]
    tasks: int  # the counter that every map and reduce task adds one to


class Store:
    def __init__(self, steps):
        self.steps = steps
        self.stages = stages_of([StepShape(maps=m, reducers=r) for m, r in steps])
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
        return [self.receipts[read, index] for index in range(sealed.tasks)]

    def _next_manifest(self, seal, uid):
        chosen = [max(found, key=lambda r: r.epoch) for found in self._candidates(seal)]
        read = self.manifests[self._read(seal)]
        return Manifest((*read.lineage, uid), chosen, read.tasks + len(chosen))

    def _plan(self, assignment, uid):
        self.manifests[uid] = Manifest((uid,), [], 0)
        return Report(steps=self.steps)

    def _map(self, assignment, uid):
        read = self._read(assignment)
        if damaged := _damaged(self.manifests[read].receipts):
            return _lost(damaged[:1])
        self.receipts[read, assignment.index].append(Receipt(uid, assignment.epoch))
        return Report(counters={"tasks": 1})

    _reduce = _map

    def _seal(self, assignment, uid):
        if missing := self.missing(assignment):
            return Report(Failure("TooEarly", "")) if assignment.early else _lost(missing)
        manifest = self.manifests[uid] = self._next_manifest(assignment, uid)
        return Report(counters={"tasks": manifest.tasks})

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
