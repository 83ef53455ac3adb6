"""Where a job is in its code. A bundle stores this as `podreduce.json`."""

from msgspec import Struct

ENTRY_FILE = "podreduce.json"
CARRIED_FILE = (
    "podreduce.pickle"  # values from the calling program; see job/packaging/main_module.py
)


class DecimalContext(Struct, frozen=True):
    """The settings of a `decimal.Context`."""

    settings: dict[str, int | str]  # by the names of `decimal.Context`'s attributes
    traps: list[str]


class ProcessState(Struct, frozen=True, omit_defaults=True):
    """What a program has set for its whole process, and the results of its job may depend on."""

    decimal_contexts: list[DecimalContext]  # the current one, and that of new threads
    locale: dict[str, str] = {}  # by category
    time_zone: tuple[str, int] | None = None  # `TZ`, and its offset in seconds
    variables: dict[str, int] = {}  # with a short checksum, since the value may be a secret


class EntryPoint(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where a task finds the job in its code, and what it must set up first."""

    version: int = 1
    file: str | None = None
    module: str | None = None  # in place of `file`
    variable: str = "job"
    expected_steps: list[str] | None = None  # the outlines that the variable must have
    steps: bytes | None = None  # only from 0.1.0, in place of `variable`: a pickle of the steps
    arguments: list[str] | None = None  # for `sys.argv`, if the file reads them as it loads
    carries: bool = False  # whether there is a `CARRIED_FILE`
    python: str | None = None  # the minor version whose bytecode that file holds, if any
    state: ProcessState | None = None
    folder: str = ""  # that the job's files came from, on the machine that packed them
    known_as: str | None = None  # what that pickle calls the module
