"""One check's outcome."""

from collections.abc import Callable
from typing import NamedTuple

from podreduce.errors import JobError, JobFailed, StoreError


class CheckResult(NamedTuple):
    subject: str
    problem: str = ""  # empty if the check passed
    fix: str = ""


class CheckFailed(Exception):
    """What a check saw in place of what it wanted."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise CheckFailed(problem)


def check(subject: str, fix: str, attempt: Callable[[], object]) -> CheckResult:
    try:
        attempt()
    except (CheckFailed, JobError, JobFailed, StoreError) as error:
        return CheckResult(subject, str(error), fix)
    return CheckResult(subject)
