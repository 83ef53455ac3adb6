"""Prometheus metrics. docs/operations.md lists them."""

import collections
from collections.abc import Iterable, Sequence
from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from podreduce.scheduler import Attempt
from podreduce.spec.status import Holdup, JobStatus, Phase

_SECONDS = (1, 3, 10, 30, 60, 180, 600, 1800, 3600, 3 * 3600, 12 * 3600, 48 * 3600)

JOBS = Gauge("podreduce_jobs", "Jobs, by phase.", ["namespace", "phase"])
HELD_UP = Gauge("podreduce_jobs_held_up", "Jobs that are held up.", ["namespace", "holdup"])
FINISHED = Counter("podreduce_jobs_finished", "Jobs that ended.", ["namespace", "phase"])
JOB_SECONDS = Histogram(
    "podreduce_job_duration_seconds", "How long jobs ran.", ["namespace", "phase"], buckets=_SECONDS
)
ATTEMPTS = Counter("podreduce_attempts", "Attempts that ended.", ["namespace", "kind", "outcome"])
ATTEMPT_SECONDS = Histogram(
    "podreduce_attempt_duration_seconds",
    "How long attempts ran.",
    ["namespace", "kind"],
    buckets=_SECONDS,
)
ABANDONED_CLEANUPS = Counter(
    "podreduce_cleanups_abandoned", "Jobs whose working data was left behind.", ["namespace"]
)
RECONCILE_SECONDS = Histogram(
    "podreduce_reconcile_seconds", "Time of one pass over one job, API calls included."
)
RECONCILE_ERRORS = Counter("podreduce_reconcile_errors", "Passes that ended in an error.")
API_ERRORS = Counter(
    "podreduce_api_errors", "Kubernetes API calls that failed. Code 0: no answer.", ["verb", "code"]
)


def note_attempt(namespace: str, attempt: Attempt, outcome: str) -> None:
    ATTEMPTS.labels(namespace, attempt.kind, outcome).inc()
    if attempt.started_at and attempt.ended_at:
        seconds = attempt.ended_at - attempt.started_at
        ATTEMPT_SECONDS.labels(namespace, attempt.kind).observe(seconds)


def note_status(namespace: str, before: JobStatus, after: JobStatus, now: float) -> None:
    # A job whose new code is refused returns to its old ending, which is no second one.
    if after.ended and not before.ended and not before.checkpoint.revising:
        FINISHED.labels(namespace, after.phase).inc()
        JOB_SECONDS.labels(namespace, after.phase).observe(after.seconds_run(now))


def count_jobs(namespaces: Sequence[str], jobs: Iterable[tuple[str, JobStatus]]) -> None:
    """Also shows the counters that are still zero, or `increase` would miss their first step."""
    counts = collections.Counter(
        (namespace, state) for namespace, status in jobs for state in (status.phase, status.holdup)
    )
    for namespace in namespaces:
        for gauge, states in ((JOBS, get_args(Phase)), (HELD_UP, get_args(Holdup))):
            for state in states:
                gauge.labels(namespace, state).set(counts[namespace, state])
        for phase in ("Succeeded", "Failed"):
            FINISHED.labels(namespace, phase)
        ABANDONED_CLEANUPS.labels(namespace)
