"""The ways that a job or an attempt fails. Messages are for the user, who needs no traceback."""

from collections.abc import Collection, Mapping


class JobError(Exception):
    """A fatal error, which a retry cannot fix. `reason` becomes the job's failure reason."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class BadRecord(JobError):
    """An input record does not decode or parse. `position` has its file and its line."""

    def __init__(self, position: str, problem: str) -> None:
        super().__init__("BadRecord", f"{position}: {problem}")
        self.position = position


class BadPair(JobError):
    """A user's function gave something that is not a pair, or a key or value we cannot carry."""

    def __init__(self, message: str) -> None:
        super().__init__("BadPair", message)


class LateBadPair(BadPair):
    """A bad pair that was found in a batch of output, so the current record is not its source."""


class CodeError(JobError):
    """A mistake in the job's code. No record is to blame for it, so none is skipped."""

    def __init__(self, message: str, reason: str = "CodeError") -> None:
        super().__init__(reason, message)


class UndeclaredOutput(CodeError):
    """`mr.emit` named an output that the job does not have."""

    def __init__(self, name: object) -> None:
        super().__init__(
            f"The job emits to {name!r}, but has no output of that name. "
            f"Add --named-output {name} PATH (namedOutputs).",
            "InvalidSpec",
        )


class FilledOutput(CodeError):
    """`mr.emit` named an output that already holds the pairs of a step."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"The job emits to {name!r}, which holds the pairs of one of its steps. Emit to an "
            "output of another name.",
        )


class LimitExceeded(JobError):
    """A documented limit was exceeded. The message names it and says what to do."""

    def __init__(self, message: str) -> None:
        super().__init__("LimitExceeded", message)


class TypeConflict(JobError):
    """The parts of a Parquet table would disagree on a column's type."""

    REASON = "TypeConflict"

    def __init__(self, message: str) -> None:
        super().__init__(self.REASON, message)


class JobFailed(Exception):
    """A job ended without output. `reason` is a word such as `OutputExists` or `UserError`."""

    def __init__(
        self, reason: str, message: str, counters: Mapping[str, int] | None = None
    ) -> None:
        super().__init__(reason, message, counters)
        self.reason = reason
        self.message = message
        self.counters = dict(counters or {})

    def __str__(self) -> str:
        return self.message


class OutputLost(Exception):
    """The output of earlier tasks is gone or damaged, so those tasks must run again.

    `tasks` are indexes in `stage`, which is by default the latest one. With no `tasks`, that whole
    stage is planned again.
    """

    def __init__(self, message: str, tasks: Collection[int], stage: int | None = None) -> None:
        super().__init__(message)
        self.tasks = tasks
        self.stage = stage


class SchemaWidened(OutputLost):
    """Some Parquet parts lack columns or types that others have, so their tasks must run again."""


class NothingLeft(Exception):
    """A backup that shares a task's calls has found no more of them, and ends successfully."""


class ProgramFailed(Exception):
    """A streaming program failed. The message says how."""


class Denied(JobError):
    """The store knows the keys, but they lack the right to this request."""

    def __init__(self, message: str) -> None:
        super().__init__("StorageError", message)


def storage_error(message: str) -> JobError:
    """A fatal error from a store, such as denied access, which a retry cannot fix."""
    return JobError("StorageError", message)


class DiskError(OSError):
    """One of our own temporary files could not be written or read."""


class StoreError(Exception):
    """A store call failed; the message names the object or the endpoint."""


class NotFound(StoreError):
    """The object or the pending upload does not exist."""


class Changed(StoreError):
    """The object is no longer the version that was asked for."""


class Unavailable(StoreError):
    """The store kept failing until the time for retries ran out."""
