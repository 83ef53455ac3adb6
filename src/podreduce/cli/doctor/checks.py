"""Running one check, and reporting its result."""

from collections.abc import Callable
from typing import NamedTuple

from podreduce.errors import JobError, JobFailed, StoreError


class CheckResult(NamedTuple):
    """The result of one check: what was checked, and for a failure its cause and its fix."""

    subject: str
    problem: str = ""  # empty if the check passed
    fix: str = ""


class CheckFailed(Exception):
    """Raised by a check, with what it found instead of what it expected."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise CheckFailed(problem)


def check(subject: str, fix: str, attempt: Callable[[], object]) -> CheckResult:
    try:
        attempt()
    except (CheckFailed, JobError, JobFailed, StoreError) as error:
        return CheckResult(subject, str(error), fix)
    return CheckResult(subject)
