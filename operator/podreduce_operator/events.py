"""A job's Kubernetes events, which are derived from the changes to its status."""

import logging
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from podreduce.spec import names
from podreduce.spec.status import JobStatus
from podreduce_operator.api import Api, ApiError, events_path
from podreduce_operator.resource import JobResource

_MOST_OF_A_REASON = 10
_LONGEST_MESSAGE = 1000


class Event(NamedTuple):
    """An event to post on a job, for `kubectl describe`."""

    reason: str
    message: str
    is_warning: bool = False


def events_between(before: JobStatus, after: JobStatus) -> Iterator[Event]:
    for failure in after.failures:
        if failure not in before.failures:
            attempt = f"{failure.task}, attempt {failure.attempt}"
            yield Event("AttemptFailed", f"{attempt}: {failure.reason}: {failure.message}", True)
    for warning in after.warnings:
        if warning not in before.warnings:
            yield Event("Suspicious", warning, True)
    for repeat in after.repeats:
        if repeat not in before.repeats:
            yield Event("RunningAgain", repeat)
    if after.revision and after.revision != before.revision:
        is_accepted = after.revision.accepted
        yield Event(
            "CodeAccepted" if is_accepted else "CodeRefused",
            after.revision.message,
            not is_accepted,
        )
    if after.reuse != before.reuse:
        yield Event("Reusing", after.reuse)
    is_revising = before.checkpoint.revising or after.checkpoint.revising
    if before.phase in ("Failed", "Suspended") and not after.conditions and not is_revising:
        yield Event("Resumed", "Resuming from the checkpoint")
    if (after.phase, after.step) != (before.phase, before.step) and not is_revising:
        yield from _phase_events(after)
    if after.message != before.message:
        if after.holdup == "Queued":
            yield Event("Waiting", after.message)
        elif after.holdup == "CannotStart":
            yield Event("CannotStart", after.message, True)
    if after.checkpoint.purging and not before.checkpoint.purging:
        yield Event("Deleting", "Removing the job's pods and working data; its output stays")


def _phase_events(status: JobStatus) -> Iterator[Event]:
    step = f"; at {status.step}" if status.step else ""
    match status.phase:
        case "Planning":
            yield Event("Planning", "Loading the code and listing the inputs")
        case "Mapping":
            yield Event("Mapping", f"{status.maps} map tasks are done{step}")
        case "Merging":
            yield Event("Merging", f"{status.merges} merge tasks are done{step}")
        case "Reducing":
            yield Event("Reducing", f"{status.reduces} reduce tasks are done{step}")
        case "Committing":
            yield Event("Committing", "Publishing the output")
        case "Succeeded" | "Suspended":
            yield Event(status.phase, status.message)
        case "Failed":
            yield Event("Failed", f"{status.reason}: {status.message}", True)


class EventRecorder:
    """Logs every event of one job, and posts a bounded number."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._posted: dict[str, int] = {}

    async def record(self, job: JobResource, event: Event) -> None:
        level = logging.WARNING if event.is_warning else logging.INFO
        job.log.log(level, "%s: %s", event.reason, event.message)
        self._posted[event.reason] = self._posted.get(event.reason, 0) + 1
        if self._posted[event.reason] > _MOST_OF_A_REASON:
            return
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        body = {
            "metadata": {"name": f"{names.job_label(job.name)}.{uuid.uuid4().hex}"},
            "involvedObject": {
                "apiVersion": names.API_VERSION,
                "kind": names.KIND,
                "namespace": job.namespace,
                "name": job.name,
                "uid": job.uid,
            },
            "type": "Warning" if event.is_warning else "Normal",
            "reason": event.reason,
            "message": event.message[:_LONGEST_MESSAGE],
            "source": {"component": "podreduce"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._api.create(events_path(job.namespace), body)
        except ApiError as error:
            job.log.warning("An event was not posted: %s", error)
