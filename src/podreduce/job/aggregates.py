"""What the functions of `mr.agg` compute.

Each value becomes a state of its own in the map, so a bad value is blamed on its record. States
are then merged, in input order and in any grouping, and the last one is turned into the result.
In a step, the simplest aggregates take whole columns instead, as `aggregate_rows.py` describes.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import chain, islice
from numbers import Real
from operator import itemgetter
from typing import Any, ClassVar

from podreduce.common.messages import brief
from podreduce.job.value_bag import ValueBag
from podreduce.shuffle import (
    check_order,
    contenders,
    encode_key,
    exact_parts,
    is_number,
    rounded,
)

Of = str | int | Callable[[Any], Any] | None
InFull = Callable[[Any], Any] | None  # gives a row the columns that were not read, for a message
Shortcut = Callable[[list[Any]], Any] | None

_CHUNK = 32  # few, because a state may hold a whole document
_MEAN_PLACES = 18  # as in decimal(38, 18), which Spark gives a Decimal and Polars can read
_SUMS: dict[str, Shortcut] = {"i": sum, "f": math.fsum}  # by the kind of column


class Aggregate(ABC):
    """One of `mr.agg`'s aggregates. It can also be called as a plain `reduce`.

    None is the state of a value that is ignored.
    """

    @abstractmethod
    def lifter(self, in_full: InFull = None) -> Callable[[Any], Any]:
        """A function from a value to its state."""

    @abstractmethod
    def merge(self, states: Sequence[Any]) -> Any: ...

    def result(self, key: Any, state: Any) -> Any:
        return state

    @property
    def can_combine(self) -> bool:
        return True

    @property
    def columns(self) -> list[str] | None:
        """The names of the columns that it uses, or None if it may need the whole value."""
        return None

    def __call__(self, key: Any, values: Iterable[Any]) -> list[tuple[Any, Any]]:
        return self.reduce_states(key, map(self.lifter(), values))

    def combine_states(self, key: Any, states: Iterable[Any]) -> list[tuple[Any, Any]]:
        return [(key, self._merged(key, iter(states)))]

    def reduce_states(self, key: Any, states: Iterable[Any]) -> list[tuple[Any, Any]]:
        return [(key, self.result(key, self._merged(key, iter(states))))]

    def _merged(self, key: Any, states: Iterator[Any]) -> Any:
        state = next(states, None)
        while more := list(islice(states, _CHUNK)):
            try:
                state = self.merge([state, *more])
            except TypeError as error:
                raise mixed_kinds(key, error) from None
        return state


@dataclass(frozen=True)
class Several(Aggregate):
    """A dict of aggregates."""

    parts: Mapping[Any, Aggregate]

    def __post_init__(self) -> None:
        if not self.parts:
            raise ValueError("reduce is an empty dict; give it aggregates, such as mr.agg.count()")
        for name, part in self.parts.items():
            if not isinstance(part, Aggregate):
                raise TypeError(
                    f"a dict in reduce holds aggregates, such as mr.agg.sum(), but {name!r} is "
                    f"{part!r}"
                )

    @property
    def can_combine(self) -> bool:
        return all(part.can_combine for part in self.parts.values())

    @property
    def columns(self) -> list[str] | None:
        used = [part.columns for part in self.parts.values()]
        return None if None in used else [name for each in used for name in each or ()]

    def lifter(self, in_full: InFull = None) -> Callable[[Any], Any]:
        lifters = [part.lifter(in_full) for part in self.parts.values()]
        return lambda value: [lift(value) for lift in lifters]

    def merge(self, states: Sequence[Any]) -> Any:
        columns = zip(self.parts.values(), zip(*states, strict=True), strict=True)
        return [part.merge(column) for part, column in columns]

    def result(self, key: Any, state: Any) -> Any:
        states = zip(self.parts.items(), state or [None] * len(self.parts), strict=True)
        return {name: part.result(key, each) for (name, part), each in states}


@dataclass(frozen=True)
class _OfOne(Aggregate):
    """An aggregate of one column, or of what one function gives."""

    of: Of

    def __post_init__(self) -> None:
        if not (self.of is None or isinstance(self.of, str | int) or callable(self.of)):
            raise TypeError(f"an aggregate takes a column's name or a function, not {self.of!r}")

    @property
    def columns(self) -> list[str] | None:
        return [self.of] if isinstance(self.of, str) else None

    def lifter(self, in_full: InFull = None) -> Callable[[Any], Any]:
        pick, state_of = self.picker(in_full), self._state_of
        return lambda value: None if (picked := pick(value)) is None else state_of(picked)

    def _state_of(self, picked: Any) -> Any:
        return picked

    def picker(self, in_full: InFull) -> Callable[[Any], Any]:
        if (of := self.of) is None:
            return lambda value: value
        if callable(of):
            return of

        def column(value: Any) -> Any:
            try:
                return None if value is None else value[of]
            except (LookupError, TypeError):
                shown = brief(in_full(value) if in_full else value)
                raise LookupError(f"mr.agg finds no column {of!r} in the value {shown}") from None

        return column


class Columnar(_OfOne):
    """An aggregate that can take a whole column: a list of picked values, without the Nones.

    A column's `kind` is one of those of `take_columns`.
    """

    # Of the aggregates that share a column, the most demanding one checks its cells.
    demand: ClassVar[int] = 1

    @property
    def counts_rows(self) -> bool:
        return False

    @property
    def check(self) -> Callable[[Any], Any] | None:
        """Turns a picked value that is no int or float into the column's cell, or refuses it."""
        return None

    @abstractmethod
    def shortcut(self, kind: str) -> Shortcut:
        """A function from a key's only column to the result, if this kind needs no state."""

    def state_of_column(self, cells: list[Any], kind: str, rows: int) -> Any:
        if shortcut := self.shortcut(kind):
            return shortcut(cells)
        return cells[0] if cells and rows == 1 else self.merge(cells)


class Count(Columnar):
    """The number of values."""

    demand = 0

    @property
    def counts_rows(self) -> bool:
        return self.of is None

    @property
    def columns(self) -> list[str] | None:
        return [] if self.counts_rows else super().columns

    @property
    def check(self) -> Callable[[Any], Any]:
        return self._state_of

    def shortcut(self, kind: str) -> Shortcut:
        return len

    def lifter(self, in_full: InFull = None) -> Callable[[Any], Any]:
        return (lambda value: 1) if self.counts_rows else super().lifter(in_full)

    def _state_of(self, picked: Any) -> Any:
        return 1

    def merge(self, states: Sequence[Any]) -> Any:
        return sum(filter(None, states))

    def result(self, key: Any, state: Any) -> Any:
        return state or 0


class Sum(Columnar):
    """The exact sum. A state is a number, or a list of a count and the sum's `exact_parts`."""

    demand = 2

    @property
    def check(self) -> Callable[[Any], Any]:
        return self._state_of

    def shortcut(self, kind: str) -> Shortcut:
        return _SUMS.get(kind)

    def state_of_column(self, cells: list[Any], kind: str, rows: int) -> Any:
        if len(cells) < 2:
            return cells[0] if cells else None
        return [len(cells), *exact_parts(cells)]

    def _state_of(self, picked: Any) -> Any:
        is_plain = type(picked) is float or type(picked) is int
        return picked if is_plain or isinstance(picked, timedelta) else _number(picked)

    def merge(self, states: Sequence[Any]) -> Any:
        numbers = [each for each in states if each is not None and type(each) is not list]
        count = len(numbers)
        for state in [each for each in states if type(each) is list]:
            count += state[0]
            numbers += state[1:]
        return [count, *exact_parts(numbers)] if count else None

    def result(self, key: Any, state: Any) -> Any:
        return None if state is None else rounded(state[1:] if type(state) is list else [state])


class Mean(Sum):
    """The exact sum, divided by the count."""

    def shortcut(self, kind: str) -> Shortcut:
        total = super().shortcut(kind)
        return (lambda cells: total(cells) / len(cells)) if total else None

    def result(self, key: Any, state: Any) -> Any:
        if state is None:
            return None
        count, *parts = state if type(state) is list else [1, state]
        total = rounded(parts)
        if isinstance(total, Decimal) and total.is_finite():
            # The number of places must not follow the value, as it decides a column's type.
            places = max(_MEAN_PLACES, -int(total.as_tuple().exponent))
            return Decimal(f"{round(Fraction(total) * 10**places / count)}E-{places}")
        if isinstance(total, float) and math.isinf(total) and math.inf not in map(abs, parts):
            return float(sum(map(Fraction, parts)) / count)  # only the sum is too large
        if type(total).__name__ == "timedelta64":
            total += type(total)(0, "us")  # NumPy would round to the unit, which may be a day
        return total / count


class _Contenders(list[Any]):
    """The state of `Min` or `Max` while numerals leave open which value wins."""


@dataclass(frozen=True)
class _Extreme(Columnar):
    """NaN is greater than any number, here and in `Top`, as in DuckDB and Spark."""

    as_text: bool = False

    def merge(self, states: Sequence[Any]) -> Any:
        held = _given(states)
        if _Contenders in map(type, held):
            held = [v for each in held for v in (each if type(each) is _Contenders else [each])]
        if self.as_text or len(held) < 2 or not isinstance(held[0], str | tuple | list):
            return self._best(held)
        kept = [held[at] for at in contenders(held, 1, isinstance(self, Max))]
        return _Contenders(kept) if len(kept) > 1 else kept[0]

    def result(self, key: Any, state: Any) -> Any:
        if type(state) is not _Contenders:
            return state
        check_order(key, state, 1, isinstance(self, Max))
        return self._best(state)

    @abstractmethod
    def _best(self, held: list[Any]) -> Any: ...


class Min(_Extreme):
    """The least value."""

    def shortcut(self, kind: str) -> Shortcut:
        return min if kind in ("i", "f") else None

    def _best(self, held: list[Any]) -> Any:
        ordered = [each for each in held if each == each]
        return min(ordered or _nans(held), default=None)


class Max(_Extreme):
    """The greatest value."""

    def shortcut(self, kind: str) -> Shortcut:
        return max if kind in ("i", "f") else None

    def _best(self, held: list[Any]) -> Any:
        return max(_nans(held) or [each for each in held if each == each], default=None)


class First(Columnar):
    """The first value, in input order."""

    def shortcut(self, kind: str) -> Shortcut:
        return None if kind == "-" else itemgetter(0)

    def merge(self, states: Sequence[Any]) -> Any:
        return next(iter(_given(states)), None)


@dataclass(frozen=True)
class Top(_OfOne):
    """The `n` greatest values, with ties in input order.

    A state is a list of `(rank, value)`, which is cut back only now and then.
    """

    n: int
    as_text: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.n, int) or self.n < 1:
            raise ValueError(f"top takes a whole number from 1 up, not {self.n!r}")

    @property
    def columns(self) -> None:
        return None

    def lifter(self, in_full: InFull = None) -> Callable[[Any], Any]:
        pick = self.picker(in_full)

        def lift(value: Any) -> Any:
            if (rank := pick(value)) is None:
                return None
            if rank == rank:
                return [((False, rank), value)]
            return [((True, 0), value)] if _nans([rank]) else None

        return lift

    def merge(self, states: Sequence[Any]) -> Any:
        first, *later = _given(states) or [[]]
        first.extend(chain.from_iterable(later))
        if len(first) <= 2 * self.n:
            return first
        if self.as_text:
            return self._largest(first)
        return [first[at] for at in contenders([rank for rank, _ in first], self.n, True)]

    def result(self, key: Any, state: Any) -> Any:
        if state and not self.as_text:
            check_order(key, [rank for (is_nan, rank), _ in state if not is_nan], self.n, True)
        return [value for _, value in self._largest(state or [])]

    def _largest(self, ranked: list[Any]) -> list[Any]:
        return sorted(ranked, key=itemgetter(0), reverse=True)[: self.n]


class _OfAll(_OfOne):
    """It needs all the values at once, so the maps cannot combine them."""

    @property
    def can_combine(self) -> bool:
        return False

    def merge(self, states: Sequence[Any]) -> ValueBag:
        bag, later = (
            (states[0], states[1:]) if isinstance(states[0], ValueBag) else (ValueBag(), states)
        )
        bag.add(_given(later))
        return bag


class CountDistinct(_OfAll):
    """The number of distinct values.

    They are equal if they would be as keys, and NaN equals itself.
    """

    def _state_of(self, picked: Any) -> Any:
        return b"" if isinstance(picked, float) and math.isnan(picked) else encode_key(picked)

    def result(self, key: Any, state: Any) -> Any:
        return self.merge([state]).distinct()


@dataclass(frozen=True)
class Quantile(_OfAll):
    """An exact quantile, for which all of a key's values are kept."""

    q: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.q, Real) and 0 <= self.q <= 1):
            raise ValueError(f"a quantile is a number from 0 to 1, not {self.q!r}")

    def _state_of(self, picked: Any) -> Any:
        return picked if type(picked) is float else float(_number(picked))

    def result(self, key: Any, state: Any) -> Any:
        bag = self.merge([state])
        if bag.has_nan or not bag.count:
            return math.nan if bag.count else None
        rank, share = divmod((bag.count - 1) * float(self.q), 1)
        values = bag.from_rank(int(rank))
        low = next(values)
        high = next(values) if share else low
        if math.isinf(low) or math.isinf(high):
            return low + high
        # From the nearer end, which gives NumPy's very bits.
        return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)


def mixed_kinds(key: Any, error: TypeError) -> TypeError:
    return TypeError(f"mr.agg got values of mixed kinds for the key {brief(key)}: {error}")


def _given(states: Iterable[Any]) -> list[Any]:
    return [state for state in states if state is not None]


def _nans(values: list[Any]) -> list[Any]:
    """NaT differs from itself too, but it is a missing time, and is ignored as None is."""
    return [each for each in values if each != each and str(each) != "NaT"]


def _number(value: Any) -> Any:
    if is_number(value) or isinstance(value, Real):
        return value
    advice = "; convert it with int() or float()" if isinstance(value, str) else ""
    raise TypeError(f"mr.agg needs a number, and got {brief(value)}{advice}")
