"""The nodes, which run pods and report on them as a kubelet does."""

from asyncio import sleep

from msgspec.structs import replace

from podreduce.spec.names import WORKER_CONTAINER
from podreduce.spec.protocol import Report, encode_report, follow_up_uid

NODES = ("node-a", "node-b", "node-c")
_OFFER_SECONDS = 3
_UNREADY = {"type": "ContainersReady", "status": "False"}
_NO_ROOM = {"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"}


class Nodes:
    def __init__(self, simulation):
        self.clock, self.rng, self.cluster = simulation.clock, simulation.rng, simulation.cluster
        self.store, self.fate, self.happens = simulation.store, simulation.fate, simulation.happens
        self.offers = simulation.seed % 3 == 0  # whether its slow tasks have calls to share

    def lose(self, node):
        for pod in self.cluster.live_pods():
            if pod.node == node:
                pod.cut_off, pod.killed = True, self.rng.random() < 0.3
                self.clock.call_later(self.rng.choice((1, 30)), self.cluster.delete_pod, pod)

    async def run(self, pod):
        await sleep(self.rng.uniform(0.1, 2))
        if self.happens("no room") and pod.live:
            self.cluster.update_pod(pod, status={"conditions": [_NO_ROOM]})
            await sleep(self.rng.uniform(1, 20))
        pod.node = self.rng.choice([n for n in NODES if n not in _avoided(pod.body)] or NODES)
        if self.happens("bad node") and pod.live:
            placed = {"type": "PodScheduled", "status": "True"}
            status = {"conditions": [placed | {"lastTransitionTime": self.clock.timestamp()}]}
            spec = pod.body["spec"] | {"nodeName": pod.node}
            self.cluster.update_pod(pod, spec=spec, status=status)
            return  # it never starts
        times = {"startedAt": self.clock.timestamp()}
        self._report(pod, running=times)
        seconds, failure = self.fate(pod.assignment)
        if pod.assignment.may_offer and seconds > _OFFER_SECONDS and self.offers:
            await sleep(_OFFER_SECONDS)
            unready = _UNREADY | {"lastTransitionTime": self.clock.timestamp()}
            self._report(pod, [unready], running=times)
        await sleep(seconds)
        if pod.killed:
            return
        pod.result = Report(failure) if failure else self.store.perform(pod.assignment, pod.uid)
        if pod.assignment.follow_up and not pod.result.failure:
            await self._follow_up(pod, pod.assignment.follow_up)
        self.clock.log("ended", pod.assignment.name, pod.uid, pod.result.failure or "well")
        await sleep(self.rng.choice((0.1, 1, 3)))  # the receipt is there before the API knows
        times = times | {"finishedAt": self.clock.timestamp()}
        self._report(pod, terminated=times | _ending(pod.result))

    async def _follow_up(self, pod, follow_up):
        """Unlike real attempts, several may run it, which the master must survive too."""
        await sleep(self.rng.choice((0, 0, 1)))
        if not (pod.killed or self.store.missing(follow_up) or self.happens("failure")):
            later = self.store.perform(follow_up, follow_up_uid(pod.uid))
            pod.result = pod.result if later.failure else replace(later, follow_up=follow_up.digest)

    def _report(self, pod, conditions=(), **state):
        if not pod.cut_off and not pod.ended:
            pod.ended = "terminated" in state
            status = {"containerStatuses": [{"name": WORKER_CONTAINER, "state": state}]}
            status["conditions"] = list(conditions)
            spec = pod.body["spec"] | {"nodeName": pod.node}
            self.cluster.update_pod(pod, spec=spec, status=status)


def _ending(report):
    if report.failure and report.failure.reason == "OutOfMemory":
        return {"exitCode": 137, "reason": "OOMKilled"}
    return {"exitCode": report.exit_status, "message": encode_report(report).decode()}


def _avoided(body):
    affinity = (body["spec"]["affinity"] or {}).get("nodeAffinity", {})
    terms = affinity.get("preferredDuringSchedulingIgnoredDuringExecution", ())
    fields = [field for term in terms for field in term["preference"].get("matchFields", ())]
    return [node for field in fields for node in field["values"]]
