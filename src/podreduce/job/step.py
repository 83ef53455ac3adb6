"""One round of map and reduce."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from types import FunctionType
from typing import Any, BinaryIO, cast

from podreduce.errors import JobError
from podreduce.job.aggregate_rows import RowAggregate
from podreduce.job.aggregates import Aggregate, InFull, Several
from podreduce.job.joins import AnyJoinMapper, FinalJoinMapper, LeftKeyMapper
from podreduce.job.loops import Loop
from podreduce.job.mappers import Concurrent, PerTask, Wrapped
from podreduce.job.numbering import Numbering
from podreduce.job.streaming import Streaming
from podreduce.spec.limits import MAX_TASKS

Pair = tuple[Any, Any]
MapFunction = Callable[[Any, Any], Iterable[Pair] | None]
Ordered = Numbering | AnyJoinMapper  # our own maps, which know where each pair stands
Mapper = MapFunction | Wrapped | Ordered | Streaming
Reducer = Callable[..., Any]  # f(key, values) gives pairs; or sum, min, max
Origin = int | str | None  # an earlier step, the inputs of one name, or the inputs together
DependsOn = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

BUILT_IN_REDUCERS = (sum, min, max)
SETTINGS = (
    "map",
    "combine",
    "reduce",
    "partition_by",
    "sort_values_by",
    "total_order",
    "reducers",
    "read",
    "schema",
)
WRITING = ("write", "suffix")
_SUFFIX = re.compile(r"(\.[\w-]{1,20}){0,3}", re.ASCII)
_PARAMETERS = {
    "combine": ("key", "values"),
    "reduce": ("key", "values"),
    "partition_by": ("key",),
    "sort_values_by": ("value",),
    "read": ("path", "file"),
    "write": ("pairs", "file"),
}


@dataclass(frozen=True, kw_only=True)
class Step:
    """One round of map and reduce: its functions, and its place in the job.

    Other steps are given by their numbers.
    """

    map: Mapper | Mapping[Any, Mapper | None] | None = None  # by input's name, or by step
    combine: Reducer | None = None
    reduce: Reducer | None = None
    partition_by: Callable[[Any], Any] | None = None
    sort_values_by: Callable[[Any], Any] | None = None
    total_order: bool = False
    reducers: int | None = None
    read: Callable[[str, BinaryIO], Iterable[Pair]] | None = None
    schema: Any = None
    write: Callable[[Iterator[Pair], BinaryIO], object] | None = None
    suffix: str = ""
    depends_on: tuple[str, ...] = ()  # paths, URLs and plain strings; see cache/dependencies.py

    label: str = ""  # begins the names of its tasks and counters
    after: int | None = None  # the step that it reads, unless `map` is a dict
    side: tuple[tuple[str, int], ...] = ()
    outputs: tuple[str, ...] = ()  # that its pairs go to; the main one's name is empty
    only_sorts: bool = False  # the step before it has run its map
    # It sorts keys that lie evenly from 0 to 1, so its range partitions need no sample.
    spreads: bool = False
    rows_per_file: int = 0  # then it only writes the pairs of the step before it
    loop: Loop | None = None  # then it has no functions, and represents the latest round's pairs

    def __post_init__(self) -> None:
        if isinstance(reduce := cast(object, self.reduce), Mapping):
            object.__setattr__(self, "reduce", Several(dict(reduce)))
        mappers = self.map.values() if isinstance(self.map, Mapping) else [self.map]
        named = ("combine", "reduce", "partition_by", "sort_values_by", "read", "write")
        functions = [("map", f) for f in mappers] + [(n, getattr(self, n)) for n in named]
        for name, function in functions:
            if isinstance(function, Ordered | Streaming):
                continue
            if name == "map" and isinstance(function, Wrapped):
                if isinstance(function, Concurrent):
                    continue
                function = function.function
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}")
            if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError(f"{name} is an async def; only mr.concurrent(map, N) runs those")
            if isinstance(function, Aggregate) and name != "reduce":
                raise TypeError(f"an aggregate goes in reduce, and not in {name}")
            if function and getattr(function, "__module__", "") == "podreduce.agg":
                raise TypeError(f"call it to get an aggregate: mr.agg.{function.__name__}(...)")
        if self.combine and isinstance(self.reduce, Aggregate):
            raise TypeError("an aggregate combines its values by itself, so give no combine")
        if self.combine and not self.reduce:
            raise TypeError("combine may run any number of times, so it needs a reduce after it")
        if not (isinstance(self.suffix, str) and _SUFFIX.fullmatch(self.suffix)):
            raise ValueError(f"suffix is an extension such as '.npy', not {self.suffix!r}")
        if (self.suffix and not self.write) or (self.write and self.schema is not None):
            raise TypeError("write makes the whole file, so it takes a suffix, and no schema")
        reducers = self.reducers
        if reducers is not None and not (isinstance(reducers, int) and 0 < reducers <= MAX_TASKS):
            raise ValueError(f"reducers must be from 1 to {MAX_TASKS:,}, not {reducers!r}")

    @property
    def shuffles(self) -> bool:
        if isinstance(self.map, Streaming):
            return self.map.shuffles
        orders = (self.partition_by, self.sort_values_by, self.total_order, self.spreads)
        return any((self.reduce, self.reducers, *orders))

    @property
    def aggregate(self) -> Aggregate | None:
        """The reduce, if it is one. The map then turns each value into a state of it."""
        return self.reduce if isinstance(self.reduce, Aggregate) else None

    @property
    def _running_aggregate(self) -> Aggregate | RowAggregate | None:
        if self.aggregate and not self.sort_values_by:
            return RowAggregate.of(self.aggregate) or self.aggregate
        return self.aggregate

    @property
    def value_columns(self) -> list[str] | None:
        """The only columns of its map's values that the step uses, if that is known."""
        return self.aggregate.columns if self.aggregate and not self.sort_values_by else None

    def lifter(self, in_full: InFull = None) -> Callable[[Any], Any] | None:
        if not (aggregate := self._running_aggregate):
            return None
        lift, order = aggregate.lifter(in_full), self.sort_values_by
        return (lambda value: (order(value), lift(value))) if order else lift

    @property
    def value_order(self) -> Callable[[Any], Any] | None:
        """`sort_values_by`, for the values as the shuffle gets them."""
        return itemgetter(0) if self.aggregate and self.sort_values_by else self.sort_values_by

    @property
    def combiner(self) -> Reducer | None:
        if self.combine or self.sort_values_by:
            return self.combine
        if aggregate := self._running_aggregate:
            return aggregate.combine_states if aggregate.can_combine else None
        return self.reduce if self.reduce in BUILT_IN_REDUCERS else None

    @property
    def reducer(self) -> Reducer | None:
        if not (aggregate := self._running_aggregate):
            return self.reduce
        if self.sort_values_by:
            return lambda key, values: aggregate.reduce_states(key, map(itemgetter(1), values))
        return aggregate.reduce_states

    @property
    def origins(self) -> list[Origin]:
        """What its map reads, in the order in which values reach its reduce."""
        if self.loop:
            return []
        if isinstance(self.map, Mapping) and not all(isinstance(key, str) for key in self.map):
            return list(self.map)
        return [self.after]

    def reads_input(self, origin: Origin, name: str | None) -> bool:
        """Whether the input of that name is part of one of the step's `origins`."""
        if origin is None:
            return not isinstance(self.map, Mapping) or name in self.map
        return isinstance(origin, str) and origin == name

    def mapper_for(self, origin: Origin) -> Mapper | None:
        return self.map[origin] if isinstance(self.map, Mapping) else self.map

    def called(self, origin: Origin, is_reduce: bool) -> Callable[..., Any] | None:
        """The user's own function that is called for each record, batch or key, if there is one."""
        function: Any = self.reduce if is_reduce else self.mapper_for(origin)
        if isinstance(function, Wrapped) and not isinstance(function, PerTask):
            function = function.function
        is_ours = str(getattr(function, "__module__", "")).startswith("podreduce.")
        is_users = callable(function) and not (is_ours or function in BUILT_IN_REDUCERS)
        return function if is_users else None

    def in_halves(self, number: int) -> list["Step"]:
        """A step that only maps, which will have that number, and one that sorts its pairs."""
        maps = Step(
            map=self.map,
            read=self.read,
            depends_on=self.depends_on,
            label=self.label,
            after=self.after,
            side=self.side,
        )
        return [maps, replace(self, map=None, read=None, after=number, only_sorts=True)]

    def check_signatures(self) -> None:
        """Refuses a function that cannot take the arguments that it would be called with."""

        def own(role: str) -> str:
            return f"{self.label}'s {role}" if self.label else role

        mappers = self.map.values() if isinstance(self.map, Mapping) else [self.map]
        for mapper in mappers:
            if isinstance(mapper, Wrapped):
                _check_signature(own("map"), mapper.function, mapper.parameters)
            elif isinstance(mapper, FinalJoinMapper):
                _check_signature(own("on"), mapper.on, ("key", "value"))
            else:
                _check_signature(own("map"), mapper, ("key", "value"))
        for role, parameters in _PARAMETERS.items():
            function = getattr(self, role)
            if not (role in ("combine", "reduce") and function in BUILT_IN_REDUCERS):
                _check_signature(own(role), function, parameters)

    def functions(self) -> list[Any]:
        mappers = self.map.values() if isinstance(self.map, Mapping) else [self.map]
        inner = [each.function if isinstance(each, Wrapped) else each for each in mappers]
        inner += [each.on for each in mappers if isinstance(each, LeftKeyMapper | FinalJoinMapper)]
        return [value for value in (*inner, *vars(self).values()) if callable(value)]

    def outline(self) -> str:
        """Equal in every process that makes this step from the same lines of the same file."""
        names = SETTINGS + WRITING if self.write else SETTINGS
        settings = {name: _outline(getattr(self, name)) for name in names}
        if self.depends_on:  # a path that is made from `__file__` differs in each task
            settings["depends_on"] = len(self.depends_on)
        return repr(self.loop or settings)


def checked_dependencies(given: DependsOn) -> tuple[str, ...]:
    """`depends_on` as a step holds it. A relative `PathLike` gets a `./`, to stay a path."""
    entries = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, os.PathLike):
            path = os.fsdecode(each)
            is_marked = path.startswith(("/", "./", "../", "~")) or "://" in path
            entries.append(path if is_marked else f"./{path}")
        elif isinstance(each, str):
            entries.append(each)
        else:
            raise TypeError(f"depends_on takes a list of strings and paths, not {each!r}")
    return tuple(entries)


def _check_signature(role: str, function: Any, parameters: tuple[str, ...]) -> None:
    try:
        # A decorator may supply arguments itself, so what it wraps says nothing.
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # there is no function, or it is compiled and does not tell
        return
    try:
        signature.bind(*parameters)
    except TypeError:
        name = getattr(function, "__name__", type(function).__name__)
        raise JobError(
            "CodeError",
            f"{role} is called with ({', '.join(parameters)}), but its function {name} takes "
            f"({', '.join(signature.parameters)}).",
        ) from None


def _outline(value: object) -> object:
    if isinstance(value, Mapping):
        return {name: _outline(function) for name, function in value.items()}
    if isinstance(value, Wrapped):
        return _outline(value.settings())
    if isinstance(value, Ordered | Aggregate):
        return type(value).__name__, _outline(vars(value))
    if isinstance(value, FunctionType):
        # Our own functions move with each release, and a stored job must still match.
        is_ours = (value.__module__ or "").startswith("podreduce.")
        return value.__name__, 0 if is_ours else value.__code__.co_firstlineno
    return value if isinstance(value, str | float | int | None) else getattr(value, "__name__", "")
