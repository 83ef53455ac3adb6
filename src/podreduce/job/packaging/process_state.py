"""Giving tasks the decimal context, locale and time zone of the program that started their job.

A task never runs that program's main guard, so it would round and sort otherwise than `job.test`.
Variables of `os.environ` are not copied, since they often hold secrets. A local task inherits them,
and a pod that lacks one which the program has set is refused.
"""

import decimal
import locale
import os
import re
import time
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from podreduce.errors import JobError
from podreduce.spec.entry_point import DecimalContext, ProcessState

_DECIMAL_SETTINGS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
_LOCALE_CATEGORIES = ("LC_COLLATE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME")
# A program sets these to reach the cluster and the store, or for its own Python.
_OF_THE_CLIENT = re.compile(
    r"(AWS|HF|PIP|PODREDUCE|SSL|XDG)_.*|KUBE.*|PYTHON.*|(?i:.*_proxy)|HOME|PATH|TMPDIR"
)


def state_of_process(
    named_by_job: Collection[str], named_by_caller: Collection[str]
) -> ProcessState:
    """The arguments are the strings in the job's code, and in the code that starts it."""
    at_start = _variables_at_start()
    changed = {name for name, value in os.environ.items() if at_start.get(name) != value}
    wanted = (
        name
        for name in sorted(changed - {"TZ"})
        if name in named_by_job or (name in named_by_caller and not _OF_THE_CLIENT.fullmatch(name))
    )
    return ProcessState(
        _decimal_contexts(),
        _locale(),
        (os.environ["TZ"], time.timezone) if "TZ" in changed else None,
        {name: _checksum(os.environ[name]) for name in wanted},
    )


def current_settings() -> object:
    """For a fingerprint. Variables are left out, as each task records those that it reads."""
    return repr(_decimal_contexts()), _locale(), time.tzname


def apply_state(state: ProcessState, given: dict[str, str | None]) -> None:
    """Call it once the job is loaded. `given` are the state's variables as they were before."""
    contexts = decimal.getcontext(), decimal.DefaultContext
    for context, wanted in zip(contexts, state.decimal_contexts, strict=True):
        for name, setting in wanted.settings.items():
            setattr(context, name, setting)
        for signal in context.traps:
            context.traps[signal] = signal.__name__ in wanted.traps
    for category, name in state.locale.items():
        try:
            locale.setlocale(getattr(locale, category), name)
        except locale.Error:
            raise JobError(
                "CodeError",
                f"The program has set the locale {name} ({category}), which the tasks' system "
                "lacks. Install it in the worker's image, or start the job before setting it.",
            ) from None
    if state.time_zone:
        _set_time_zone(*state.time_zone)
    for name, checksum in state.variables.items():
        if _checksum(os.environ.get(name)) != checksum:
            os.environ[name] = _required(name, given[name])


def _required(name: str, value: str | None) -> str:
    if value is None:
        raise JobError(
            "CodeError",
            f"The program has set os.environ[{name!r}], which its tasks lack. Give it to them in "
            "pod.env or pod.envFrom, or set it at the top level of the job's file.",
        )
    return value


def _set_time_zone(zone: str, offset: int) -> None:
    os.environ["TZ"] = zone
    time.tzset()
    if time.timezone != offset:
        raise JobError(
            "CodeError",
            f"The program has set the time zone (TZ) {zone}, but its tasks would get other times. "
            "Call time.tzset() after setting it, and have tzdata in the worker's image.",
        )


def _decimal_contexts() -> list[DecimalContext]:
    return [
        DecimalContext(
            {name: getattr(context, name) for name in _DECIMAL_SETTINGS},
            sorted(signal.__name__ for signal, is_set in context.traps.items() if is_set),
        )
        for context in (decimal.getcontext(), decimal.DefaultContext)
    ]


def _locale() -> dict[str, str]:
    names = {each: locale.setlocale(getattr(locale, each)) for each in _LOCALE_CATEGORIES}
    return {category: name for category, name in names.items() if name != "C"}


def _variables_at_start() -> dict[str, str]:
    """Only Linux tells. Elsewhere, every variable counts as one that the program has set."""
    with suppress(OSError):
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        return dict(entry.partition("=")[::2] for entry in entries)
    return {}


def _checksum(value: str | None) -> int:
    return -1 if value is None else zlib.crc32(os.fsencode(value)) % 2**16
