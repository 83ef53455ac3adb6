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
    """An input record does not decode or parse. The message says where it is."""

    def __init__(self, message: str) -> None:
        super().__init__("BadRecord", message)


class BadPair(JobError):
    """A user's function gave something that is not a pair, or a key or value we cannot carry."""

    def __init__(self, message: str) -> None:
        super().__init__("BadPair", message)


class LateBadPair(BadPair):
    """It was found in a batch, so the record that is being read is not the one that gave it."""


class LimitExceeded(JobError):
    """A documented limit was passed. The message names it and says what to do."""

    def __init__(self, message: str) -> None:
        super().__init__("LimitExceeded", message)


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
    """What earlier tasks made is gone or damaged, so they must run again."""

    def __init__(self, message: str, tasks: Collection[int]) -> None:
        super().__init__(message)
        self.tasks = tasks


class SchemaWidened(OutputLost):
    """Some Parquet parts lack columns or types that others have, so their tasks must run again."""


class TooEarly(Exception):
    """A seal that started before the last tasks ended has waited long enough."""


class ProgramFailed(Exception):
    """A streaming program ended badly. The message says how."""
