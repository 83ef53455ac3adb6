"""Where a job is in its code. A bundle stores this as `podreduce.json`."""

from msgspec import Struct

ENTRY_FILE = "podreduce.json"
CARRIED_FILE = "podreduce.pickle"  # values from the calling program; see programs/carrying.py


class EntryPoint(Struct, frozen=True, kw_only=True, omit_defaults=True):
    version: int = 1
    file: str | None = None
    module: str | None = None  # in place of `file`
    variable: str = "job"
    outlines: list[str] | None = None  # of the steps that the variable must have
    steps: bytes | None = None  # only from 0.1.0, in place of `variable`: a pickle of the steps
    arguments: list[str] | None = None  # for `sys.argv`, if the file reads them as it loads
    carries: bool = False  # whether there is a `CARRIED_FILE`
    python: str | None = None  # the minor version whose bytecode that file holds, if any
    known_as: str | None = None  # what that pickle calls the module
