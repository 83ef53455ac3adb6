"""One check's outcome."""

from collections.abc import Callable
from typing import NamedTuple

from podreduce.errors import JobError, JobFailed, StoreError


class Finding(NamedTuple):
    subject: str
    problem: str = ""  # empty if the check passed
    fix: str = ""


class Unmet(Exception):
    """What a check saw in place of what it wanted."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Unmet(problem)


def check(subject: str, fix: str, attempt: Callable[[], object]) -> Finding:
    try:
        attempt()
    except (Unmet, JobError, JobFailed, StoreError) as error:
        return Finding(subject, str(error), fix)
    return Finding(subject)
