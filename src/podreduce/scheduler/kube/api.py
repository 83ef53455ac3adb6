"""Facts about the Kubernetes API, whose objects both sides handle as raw JSON."""

from datetime import datetime
from http import HTTPStatus
from typing import Any

from podreduce.spec import names

Body = dict[str, Any]


def is_transient(code: int) -> bool:
    """Whether the same request may succeed later. Code 0 means that there was no answer."""
    return code in (0, HTTPStatus.TOO_MANY_REQUESTS) or code >= 500


def pods_of_job(job_uid: str) -> str:
    """A label selector."""
    return f"{names.JOB_UID_LABEL}={job_uid}"


def version_of(body: Body) -> int:
    return int(body["metadata"]["resourceVersion"])


def seconds_of(timestamp: str | None) -> float | None:
    # A container that never started is given the year 1970.
    return (datetime.fromisoformat(timestamp).timestamp() or None) if timestamp else None
