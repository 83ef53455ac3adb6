"""Computing `count`, `sum`, `mean`, `min`, `max` and `first` from whole columns.

A state for each value and each aggregate costs far more than the arithmetic. So the map gives a
row instead: a tuple of the cells that the aggregates use, each column once. A row of one cell is
the cell itself, unless that is a tuple or a list. A key's rows are sorted into columns, and a
column of plain numbers needs only a built-in function such as `max`.

A combiner replaces many rows by a list of the aggregates' states, so a key's values are rows and
such lists, in input order.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

from podreduce.job.aggregates import Aggregate, Columnar, InFull, Several, mixed_kinds
from podreduce.shuffle import row_picker, row_reducer, take_columns

_WORTH_A_STATE = 8  # fewer rows of numbers take less room and time than their states
_MOST_KINDS = 256  # combinations of the columns' kinds whose calls are remembered
_Columns = Sequence[list[Any]]
_Taken = tuple[_Columns, bytes, list[Any] | None]  # as `take_columns` returns it


class _Part(NamedTuple):
    name: Any
    aggregate: Columnar
    column: int


class RowAggregate:
    """A step's aggregate, with the same three functions, for values that travel as rows."""

    can_combine = True

    def __init__(self, parts: dict[Any, Columnar], is_dict: bool) -> None:
        self._several = Several(parts)
        users: dict[Any, list[Columnar]] = {}  # of each column
        self._parts = []
        for position, (name, part) in enumerate(parts.items()):
            column = -1  # which holds the rows themselves
            if not part.counts_rows:
                # A function may give something else each time, so no two aggregates share a call.
                label = (position,) if callable(part.of) else part.of
                users.setdefault(label, []).append(part)
                column = list(users).index(label)
            self._parts.append(_Part(name, part, column))
        self._pickers = [max(each, key=lambda part: part.demand) for each in users.values()]
        self._width = len(users)
        calls_for = lru_cache(_MOST_KINDS)(self._calls_for)
        self.reduce_states = row_reducer(self._width, calls_for, self._results_of_many, is_dict)

    @classmethod
    def of(cls, aggregate: Aggregate) -> Self | None:
        """None if some part needs more than a column, as `top` does."""
        parts = aggregate.parts if isinstance(aggregate, Several) else {None: aggregate}
        columnar = {name: part for name, part in parts.items() if isinstance(part, Columnar)}
        return cls(columnar, isinstance(aggregate, Several)) if columnar == parts else None

    def lifter(self, in_full: InFull = None) -> Callable[[Any], Any]:
        return row_picker(*((part.of, part.picker(in_full), part.check) for part in self._pickers))

    def combine_states(self, key: Any, values: Iterator[Any]) -> list[tuple[Any, Any]]:
        columns, kinds, ending = taken = take_columns(values, self._width)
        rows = columns[-1]
        if ending is None and len(rows) < (2 if b"o" in kinds else _WORTH_A_STATE):
            return [(key, row) for row in rows]
        return self._several.combine_states(key, self._states(key, taken, values))

    def _calls_for(self, kinds: bytes) -> tuple[tuple[Any, int | None, Callable[..., Any]], ...]:
        """How to get the results from columns of these kinds that hold all of a key's values."""
        return tuple(
            (part.name, part.column, shortcut)
            if (shortcut := part.aggregate.shortcut(chr(kinds[part.column])))
            else (part.name, None, partial(_result, part))
            for part in self._parts
        )

    def _results_of_many(self, key: Any, taken: _Taken, rest: Iterator[Any]) -> Any:
        ((_, results),) = self._several.reduce_states(key, self._states(key, taken, rest))
        return results

    def _states(self, key: Any, taken: _Taken, rest: Iterator[Any]) -> Iterator[list[Any]]:
        while True:
            columns, kinds, ending = taken
            if columns[-1]:
                yield [_state(key, part, columns, kinds) for part in self._parts]
            if ending is None:
                return
            if ending:
                yield ending
            taken = take_columns(rest, self._width)


def _result(part: _Part, key: Any, columns: _Columns, kinds: bytes) -> Any:
    return part.aggregate.result(key, _state(key, part, columns, kinds))


def _state(key: Any, part: _Part, columns: _Columns, kinds: bytes) -> Any:
    cells, kind = columns[part.column], chr(kinds[part.column])
    try:
        return part.aggregate.state_of_column(cells, kind, len(columns[-1]))
    except TypeError as error:
        raise mixed_kinds(key, error) from None
