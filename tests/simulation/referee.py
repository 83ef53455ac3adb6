"""The invariants, judged from what really happened and not from what a master believes."""

from podreduce.spec.names import WORK_KINDS
from podreduce.spec.ranges import IndexSet
from podreduce.spec.stops import unpack_stops

_FREE_FAILURES = ("Disrupted", "OutputLost")


class Broken(AssertionError):
    pass


def require(holds, invariant, *details):
    if not holds:
        raise Broken(": ".join(map(str, (invariant, *details))))


class View:
    """What one life of a master has shown its scheduler. It is not blamed for what it never saw."""

    def __init__(self, master):
        self.master = master
        self.job, self.attempts = None, {}  # of its latest decision
        self.ended = {}  # every attempt that it has seen end, by UID

    def show(self, job, attempts):
        self.job, self.attempts = job, {attempt.uid: attempt for attempt in attempts}
        for attempt in attempts:
            if attempt.live:
                require(attempt.uid not in self.ended, "an ended attempt stays so", attempt.name)
            else:
                self.ended[attempt.uid] = attempt


class Referee:
    def __init__(self, cluster, store, masters):
        self.cluster, self.store, self.masters = cluster, store, masters
        self._stored_manifests = set()
        self._recorded_before = set()
        self._most_parallelism = 0
        self._counters_are_provisional = False

    def status_stored(self, old, new):
        was, now = old.checkpoint, new.checkpoint
        self._stored_manifests.add((now.epoch, now.manifest))
        require(old.phase != "Succeeded" or new.phase == old.phase, "success is final")
        if new.phase == "Failed" and old.phase != "Failed" and not was.revising:
            self._check_failure(new)
        if new.phase == "Succeeded" and old.phase != "Succeeded":
            self._check_output(new)
        if now.purging:
            return
        require(now.rewinds <= 2 * self.store.losses, "only a loss sends the job back")
        if now.kind == "plan":
            return  # what counts is open until the plan has reported
        before, after = self._recorded_before, self._recorded(now)
        self._recorded_before = after
        self._check_dropped(before - after, was, new)
        for task in after - before:
            require(task in self.store.finished, "only finished tasks are recorded", task)
        self._check_counted(new, was, after)

    def pod_creating(self, assignment, view):
        stored = self.cluster.job.status.checkpoint
        require(
            (assignment.epoch, assignment.manifest) in self._stored_manifests,
            "all read one manifest",
            f"{assignment.name} reads one that no status names",
        )
        # Only a master that another has overtaken may not know what is recorded.
        if view.job.status.checkpoint == stored or self.masters == 1:
            is_recorded = assignment.epoch == stored.epoch and _is_recorded(assignment, stored)
            require(not is_recorded, "no recorded task runs again", assignment.name)
        if not assignment.is_sharing:  # nothing records such a backup
            is_repeat = any(ended.name == assignment.name for ended in view.ended.values())
            require(not is_repeat, "no attempt's end is forgotten", assignment.name)
        if assignment.kind in WORK_KINDS:
            slots = view.job.spec_fields["parallelism"]
            self._most_parallelism = max(self._most_parallelism, slots)
            # Until each sees the other's pods, two masters can each fill the slots.
            most = slots if self.masters == 1 else self.masters * self._most_parallelism
            require(self._working() < most, "parallelism holds", assignment.name)

    def pod_stopping(self, pod, view):
        name, stored = pod.assignment.name, self.cluster.job.status.checkpoint
        require(pod.uid in view.attempts, "only the pod that was meant is deleted", name)
        if pod.live and not pod.assignment.is_sharing:
            has_reason = pod.assignment.id in unpack_stops(stored.stops)
            require(has_reason, "a stop's reason is stored before its pod goes", name)
        self._check_stored(view.attempts[pod.uid], "a result is stored before its pod goes")

    def master_resting(self, view):
        """The master has set no timer, so a write that it has put off might wait for long."""
        for attempt in view.attempts.values():
            seen = view.job.status.checkpoint
            if (attempt.epoch, attempt.stage) == (seen.epoch, seen.stage):
                self._check_stored(attempt, "a result is stored before its master rests")

    def all_is_quiet(self):
        status, pods = self.cluster.job.status, self.cluster.pods
        if self.cluster.job.deleted_at is not None:
            require(self.cluster.job_is_gone, "the job ends", "its deletion hangs")
            purged = any(pod.assignment.purge for pod in self.cluster.history)
            require(purged or self.cluster.quota, "a deleted job is purged")
            return
        require(status.ended, "the job ends", f"it rests in {status.phase}")
        kept = {failure.pod for failure in status.failures[-1:] if status.phase == "Failed"}
        require(set(pods) <= kept, "no pod is left", *pods)

    def _working(self):
        return sum(pod.assignment.kind in WORK_KINDS for pod in self.cluster.live_pods())

    def _recorded(self, checkpoint):
        """Tasks, each as its stage's UID and its index."""
        if not checkpoint.manifest:
            return set()
        manifest = self.store.manifests[checkpoint.manifest]
        stage, is_under_way = manifest.stage, checkpoint.kind in WORK_KINDS
        done = IndexSet.parse(checkpoint.done) if is_under_way else range(stage.tasks)
        sealed = {(each.uid, index) for each in manifest.sealed for index in range(each.tasks)}
        return sealed | {(stage.uid, index) for index in done}

    def _check_stored(self, attempt, invariant):
        status = self.cluster.job.status
        stored = status.checkpoint
        has_a_result = attempt.succeeded and not attempt.is_sharing
        if has_a_result and attempt.epoch == stored.epoch and status.phase != "Failed":
            require(_is_recorded(attempt, stored), invariant, attempt.name)

    def _check_dropped(self, dropped, was, status):
        """Only lost output or mended code unmakes a task."""
        if not dropped:
            return
        self._counters_are_provisional = True
        if was.kind == "plan":
            is_mended = status.revision and status.revision.accepted
            require(self.store.losses or is_mended, "no recorded task is lost", dropped)
            return
        lost = {
            index
            for pod in self.cluster.history
            if pod.result and pod.result.failure and pod.assignment.epoch == was.epoch
            for index in IndexSet.parse(pod.result.failure.lost)
        }
        needless = {index for _, index in dropped} - lost
        require(not needless, "no recorded task is lost", needless)

    def _check_counted(self, status, was, recorded):
        now = status.checkpoint
        if now.manifest != was.manifest or status.phase == "Succeeded":
            self._counters_are_provisional = False
        if now.rewinds > was.rewinds or (now.epoch > was.epoch and self.store.losses):
            self._counters_are_provisional = status.phase != "Succeeded"
        if not self._counters_are_provisional:
            counted, tasks = status.counters.get("tasks", 0), len(recorded)
            require(counted == tasks, "each task is counted once", f"{counted} for {tasks}")

    def _check_failure(self, status):
        spent = sum(
            pod.assignment.task == status.failures[-1].task
            and pod.result.failure.reason not in _FREE_FAILURES
            for pod in self.cluster.history
            if pod.result and pod.result.failure and not pod.assignment.is_sharing
        )
        allowed = self.cluster.job.spec_fields["maxAttempts"]
        require(spent >= allowed, "the job fails only with cause", status.message)

    def _check_output(self, status):
        uid = status.checkpoint.manifest
        require(uid in self.store.commits, "success means a commit")
        manifest, stages = self.store.manifests[uid], self.store.commits[uid]
        ran = sorted(action for stage, _ in stages for action in stage.actions)
        require(ran == sorted(self.store.graph.actions), "each function runs once", ran)
        for stage, receipts in stages:
            makers = manifest.makers(stage)
            made = {result for maker in makers for result in maker.makes}
            require(made >= set(stage.reads), "all that is read is made", stage)
            seals = {maker.seal for maker in makers}
            is_one = all(each.read == seals for each in receipts if each.uid != "cached")
            require(is_one, "all branches come from the same results", stage)
        if status.revision and status.revision.accepted:
            is_mixed = any(each.is_outdated for _, receipts in stages for each in receipts)
            may_mix = self.cluster.job.spec_fields["revision"]["keepFinished"]
            require(may_mix or not is_mixed, "nothing that the old code made is committed")


def _is_recorded(task, checkpoint):
    """`task` is an assignment or an attempt of the checkpoint's epoch."""
    is_done = task.stage == checkpoint.stage and task.index in IndexSet.parse(checkpoint.done)
    return task.stage < checkpoint.stage or is_done
