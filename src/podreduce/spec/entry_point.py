"""Where a job is in its code. A bundle stores this as `podreduce.json`."""

from msgspec import Struct

ENTRY_FILE = "podreduce.json"


class EntryPoint(Struct, frozen=True, kw_only=True, omit_defaults=True):
    version: int = 1
    file: str | None = None
    module: str | None = None  # in place of `file`
    variable: str = "job"
    outlines: list[str] | None = None  # of the steps that the variable must have
    steps: bytes | None = None  # in place of `variable`: pickled, with functions by name
    known_as: str | None = None  # what that pickle calls the module
