"""The kinds of map that get more than one record at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Wrapped(ABC):
    """A function, and how to call it. `worker/functions/mapping.py` does the calling."""

    function: Any

    def __post_init__(self) -> None:
        if isinstance(self.function, Wrapped):
            raise TypeError(
                "of the kinds of map, only mr.concurrent(mr.batched(...)) may be nested"
            )
        if not callable(self.function):
            raise TypeError(f"expected a function, not {self.function!r}")

    @property
    @abstractmethod
    def parameters(self) -> tuple[str, ...]:
        """What the function is called with."""

    def settings(self) -> dict[str, Any]:
        """Its fields, less those at their defaults, which a job of an earlier release lacks."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}


@dataclass(frozen=True)
class Batched(Wrapped):
    """A map that gets lists of up to `size` records."""

    size: int

    @property
    def parameters(self) -> tuple[str, ...]:
        return "keys", "values"


@dataclass(frozen=True)
class Tables(Wrapped):
    """A map that gets rows as Arrow tables."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return "path", "table"


@dataclass(frozen=True)
class PerTask(Wrapped):
    """A map that gets an iterator of all the records of its task."""

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("records",)


@dataclass(frozen=True)
class PerGraphTask(PerTask):
    """A map of `mr.components`. A graph that is likely to fit in memory goes to one task of it.

    It also gets the number of edges that all its tasks read, and the bytes of memory it may use.
    """

    @property
    def parameters(self) -> tuple[str, ...]:
        return "edges", "total", "memory"


@dataclass(frozen=True)
class Concurrent(Wrapped):
    """A map of which several calls run at once."""

    calls: int
    per_second: float | None
    size: int | None  # of each batch, if the function takes batches
    retries: int = 0
    timeout: float | None = None

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("keys", "values") if self.size else ("key", "value")


def batched(function: Callable[[list[Any], list[Any]], Any], size: int) -> Batched:
    """`function(keys, values)` gets two lists of up to `size` records, and gives pairs."""
    return Batched(function, _positive("size", size))


def tables(function: Callable[[str, Any], Any]) -> Tables:
    """`function(path, table)` gets rows as a `pyarrow.Table`, and gives pairs or tables."""
    return Tables(function)


def per_task(function: Callable[[Any], Any]) -> PerTask:
    """`function(records)` gets an iterator of all the task's `(key, value)`, and gives pairs."""
    return PerTask(function)


def concurrent(
    function: Callable[..., Any] | Batched,
    calls: int,
    per_second: float | None = None,
    retries: int = 0,
    timeout: float | None = None,
) -> Concurrent:
    """Up to `calls` calls of a task run at once, and their pairs come out in input order.

    `function` is a `def` or an `async def`, alone or in `batched`. `per_second` limits the calls
    of the whole job. A call that raises, or takes more than `timeout` seconds, is repeated up to
    `retries` times, after a back-off and the `Retry-After` of its error.
    """
    if per_second is not None and not per_second > 0:
        raise ValueError(f"per_second must be above 0, not {per_second!r}")
    if not isinstance(retries, int) or retries < 0:
        raise ValueError(f"retries must be a whole number from 0 up, not {retries!r}")
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    inner, size = (
        (function.function, function.size) if isinstance(function, Batched) else (function, None)
    )
    return Concurrent(inner, _positive("calls", calls), per_second, size, retries, timeout)


def _positive(name: str, number: int) -> int:
    if not isinstance(number, int) or number < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {number!r}")
    return number
