"""The errors that several formats share."""

from podreduce.common.messages import brief
from podreduce.errors import BadPair, JobError, LimitExceeded

MAX_RECORD_BYTES = 256 << 20


class BadInput(JobError):
    """The error for a damaged or wrongly described file. Skipping a record cannot fix it."""

    def __init__(self, message: str) -> None:
        super().__init__("BadInput", message)


class Unwritable(ValueError):
    """The error for a key or a value that an output format cannot hold."""


def check_record_size(size: int, path: str, advice: str) -> None:
    if size > MAX_RECORD_BYTES:
        limit = MAX_RECORD_BYTES >> 20
        raise LimitExceeded(f"{path} has a record over the limit of {limit} MiB; {advice}")


def bad_pair(key: object, value: object, format: str, why: object) -> BadPair:
    if isinstance(why, RecursionError):
        why = "it contains itself, or is nested too deeply"
    return BadPair(f"cannot write the pair ({brief(key)}, {brief(value)}) as {format}: {why}.")
