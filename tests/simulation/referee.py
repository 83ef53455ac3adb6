"""The invariants, judged from what really happened and not from what a master believes."""

from podreduce.schedule.stages import manifests_before
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.ranges import IndexSet
from podreduce.spec.stops import unpack_stops

_FREE_FAILURES = ("Disrupted", "TooEarly", "OutputLost")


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
        self._most_parallelism = 0
        self._counters_are_provisional = False

    def status_stored(self, old, new):
        was, now = old.checkpoint, new.checkpoint
        self._stored_manifests.add((now.epoch, *now.manifests))
        require(old.phase != "Succeeded" or new.phase == old.phase, "success is final")
        if new.phase == "Failed" and old.phase != "Failed" and not was.revising:
            self._check_failure(new)
        if new.phase == "Succeeded" and old.phase != "Succeeded":
            self._check_output(new)
        if now.purging:
            return
        require(now.rewinds <= self.store.losses, "one loss sends the job back once at most")
        before, after = self._recorded(was), self._recorded(now)
        if was.revising and not now.revising:
            self._check_revised(before - after, new.revision)
        else:
            self._check_dropped(before - after, was)
        for stage, index in after - before:
            self._check_finished(stage, index, now)
        if now.manifests:
            lineage = self.store.manifests[now.manifests[-1]].lineage
            require(lineage == tuple(now.manifests), "all read one manifest", lineage)
        self._check_counted(new, was, after)

    def pod_creating(self, assignment, view):
        stored = self.cluster.job.status.checkpoint
        require(
            (assignment.epoch, *assignment.manifests) in self._stored_manifests,
            "all read one manifest",
            f"{assignment.name} reads one that no status names",
        )
        # Only a master that another has overtaken may not know what is recorded.
        if view.job.status.checkpoint == stored or self.masters == 1:
            task = (assignment.stage, assignment.index)
            is_recorded = not (assignment.purge or assignment.revising) and task in self._recorded(
                stored
            )
            require(not is_recorded, "no recorded task runs again", assignment.name)
        if assignment.kind != "seal":  # nothing records an early seal that was stopped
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
        if pod.live:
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
        checkpoint = checkpoint.revising or checkpoint
        earlier = self.store.stages[: checkpoint.stage]
        recorded = {(stage.position, index) for stage in earlier for index in range(stage.tasks)}
        return recorded | {(checkpoint.stage, index) for index in IndexSet.parse(checkpoint.done)}

    def _results(self, stage):
        return [pod for pod in self.cluster.history if pod.result and pod.assignment.stage == stage]

    def _check_stored(self, attempt, invariant):
        status = self.cluster.job.status
        stored = status.checkpoint
        if attempt.succeeded and attempt.epoch == stored.epoch and status.phase != "Failed":
            is_recorded = (attempt.stage, attempt.index) in self._recorded(stored)
            require(is_recorded, invariant, attempt.name)

    def _check_dropped(self, dropped, was):
        """Only lost output unmakes a task, along with all that comes after it."""
        if not dropped:
            return
        stage = min(dropped)[0]
        lost = {
            index
            for reader in self.store.stages
            if reader.goes_back_to == stage
            for pod in self._results(reader.position)
            if pod.result.failure and pod.assignment.epoch == was.epoch
            for index in IndexSet.parse(pod.result.failure.lost)
        }
        needless = {index for position, index in dropped if position == stage} - lost
        require(not needless, "no recorded task is lost", f"stage {stage}, tasks {needless}")

    def _check_revised(self, dropped, verdict):
        self._counters_are_provisional = True
        is_needed = verdict.accepted and all(
            stage >= self.store.edited.position for stage, _ in dropped
        )
        require(is_needed or not dropped, "mended code keeps the stages before its own", dropped)

    def _check_finished(self, stage, index, checkpoint):
        stages = self.store.stages
        if stage == 1 and index < self.store.reused:
            return
        if stages[stage].kind == "cleanup":
            return  # which may be given up
        read = tuple(checkpoint.manifests[: manifests_before(stages[stage], stages)])
        winners = [
            pod
            for pod in self._results(stage)
            if pod.assignment.index == index and not pod.result.failure
        ]
        require(winners, "only finished tasks are recorded", (stage, index))
        require(
            any(pod.assignment.manifests == read for pod in winners),
            "all read one manifest",
            (stage, index),
        )

    def _check_counted(self, status, was, recorded):
        if status.checkpoint.rewinds > was.rewinds:
            self._counters_are_provisional = True
        elif len(status.checkpoint.manifests) > len(was.manifests) or status.phase == "Succeeded":
            self._counters_are_provisional = False
        if not self._counters_are_provisional:
            tasks = sum(self.store.stages[stage].is_work for stage, _ in recorded)
            counted = status.counters.get("tasks", 0)
            require(counted == tasks, "each task is counted once", f"{counted} for {tasks}")

    def _check_failure(self, status):
        spent = sum(
            pod.assignment.task == status.failures[-1].task
            and pod.result.failure.reason not in _FREE_FAILURES
            for pod in self.cluster.history
            if pod.result and pod.result.failure
        )
        allowed = self.cluster.job.spec_fields["maxAttempts"]
        require(spent >= allowed, "the job fails only with cause", status.message)

    def _check_output(self, status):
        lineages = [commit.lineage[:-1] for commit in self.store.commits]
        require(tuple(status.checkpoint.manifests) in lineages, "success means a commit")
        if status.revision and status.revision.accepted:
            is_mixed = self.store.commits[
                lineages.index(tuple(status.checkpoint.manifests))
            ].is_outdated
            may_mix = self.cluster.job.spec_fields["revision"]["keepFinished"]
            require(may_mix or not is_mixed, "nothing that the old code made is committed")
