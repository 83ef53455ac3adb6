"""What tasks do to the store: receipts, manifests and the commit, without the data."""

from collections import defaultdict
from dataclasses import dataclass

from podreduce.schedule.stages import stages_of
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
        if assignment.kind == "plan":
            self.manifests[uid] = Manifest((uid,), [], 0)
            return Report(steps=self.steps)
        if assignment.kind == "cleanup":
            return Report()
        if assignment.kind in ("seal", "commit"):
            return self._seal(assignment, uid)
        return self._work(assignment, uid)

    def damage(self, receipts):
        self.losses += 1
        for receipt in receipts:
            receipt.damaged = True

    def remove(self, receipts):
        self.losses += 1
        receipts.clear()

    def missing(self, seal):
        return [index for index, found in enumerate(self._candidates(seal)) if not found]

    def _candidates(self, seal):
        tasks = self.stages[seal.stage - 1].tasks
        return [self.receipts[seal.manifests[-1], index] for index in range(tasks)]

    def _work(self, assignment, uid):
        read = assignment.manifests[-1]
        if damaged := _damaged(self.manifests[read].receipts):
            return _lost(damaged[:1])
        self.receipts[read, assignment.index].append(Receipt(uid, assignment.epoch))
        return Report(counters={"tasks": 1})

    def _seal(self, assignment, uid):
        if missing := self.missing(assignment):
            return Report(Failure("TooEarly", "")) if assignment.early else _lost(missing)
        chosen = [max(found, key=lambda r: r.epoch) for found in self._candidates(assignment)]
        read = self.manifests[assignment.manifests[-1]]
        manifest = Manifest((*read.lineage, uid), chosen, read.tasks + len(chosen))
        if assignment.kind == "seal":
            self.manifests[uid] = manifest
        elif damaged := _damaged(chosen):
            return _lost(damaged)
        else:
            self.commits.append(manifest)
        return Report(counters={"tasks": manifest.tasks})


def _damaged(receipts):
    return [index for index, receipt in enumerate(receipts) if receipt.damaged]


def _lost(indexes):
    return Report(Failure("OutputLost", "gone", lost=str(IndexSet(indexes))))
