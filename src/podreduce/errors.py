"""The ways that a job or an attempt fails. Messages are for the user, who needs no traceback."""

from collections.abc import Collection, Mapping


class JobError(Exception):
    """A fault that another attempt cannot mend. `reason` becomes the job's failure reason."""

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
    """It was found in a batch, so the record that is being read is not the one that gave it."""


class CodeError(JobError):
    """A mistake in the job's code. No record is to blame for it, so none is skipped."""

    def __init__(self, message: str, reason: str = "CodeError") -> None:
        super().__init__(reason, message)


class UndeclaredOutput(CodeError):
    def __init__(self, name: object) -> None:
        super().__init__(
            f"The job emits to {name!r}, but has no output of that name. "
            f"Add --named-output {name} PATH (namedOutputs).",
            "InvalidSpec",
        )


class FilledOutput(CodeError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"The job emits to {name!r}, which holds the pairs of one of its steps. Emit to an "
            "output of another name.",
        )


class LimitExceeded(JobError):
    """A documented limit was passed. The message names it and says what to do."""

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
    """What earlier tasks made is gone or damaged, so they must run again.

    They are in `stage`, by default the latest one. With no `tasks`, that stage is planned anew.
    """

    def __init__(self, message: str, tasks: Collection[int], stage: int | None = None) -> None:
        super().__init__(message)
        self.tasks = tasks
        self.stage = stage


class SchemaWidened(OutputLost):
    """Some Parquet parts lack columns or types that others have, so their tasks must run again."""


class TooEarly(Exception):
    """A seal that started before the last tasks ended has waited long enough."""


class ProgramFailed(Exception):
    """A streaming program ended badly. The message says how."""


def storage_error(message: str) -> JobError:
    """A refusal that waiting cannot mend."""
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
    """The store did not answer properly for as long as we were willing to wait."""
