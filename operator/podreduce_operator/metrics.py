"""Prometheus metrics. docs/operations.md lists them."""

from prometheus_client import Counter, Gauge, Histogram

JOBS = Gauge("podreduce_jobs", "Jobs, by phase.", ["namespace", "phase"])
ATTEMPTS = Counter("podreduce_attempts", "Attempts that ended, by outcome.", ["kind", "outcome"])
RECONCILE_SECONDS = Histogram(
    "podreduce_reconcile_seconds", "Time of one pass over one job, API calls included."
)
RECONCILE_ERRORS = Counter("podreduce_reconcile_errors", "Passes that ended in an error.")
API_ERRORS = Counter(
    "podreduce_api_errors", "Kubernetes API calls that failed. Code 0: no answer.", ["verb", "code"]
)
