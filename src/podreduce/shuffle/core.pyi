"""The shuffle's C core, built from `native/`. It does the work that is needed for every pair.

`cells` is always `Progress.cells`, or memory of the same shape: two 64-bit counters.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from types import CodeType, FrameType
from typing import Any, Self

class Table:
    """An in-memory hash table that groups encoded pairs by key.

    It calls `on_full`, which must call `drain`, whenever it holds more than `limit` bytes. `fold`
    is sum, min or max, which the table may apply to a key's values as they arrive.
    """

    size: int  # bytes held
    keys: int  # distinct keys held
    pairs: int  # pairs held
    most_pairs: int  # of any one key
    added: int  # pairs ever added
    added_bytes: int  # their encoded size; not meaningful with `fold`
    kinds: set[str]  # `kind_of` the keys, for the first 64 kinds that were seen

    def __init__(
        self,
        *,
        limit: int,
        reducers: int,
        boundaries: tuple[bytes, ...] | None,
        partition_of: Callable[[Any], int] | None,
        sort_values_by: Callable[[Any], Any] | None,
        fold: Callable[..., Any] | None,
        on_full: Callable[[], None],
    ) -> None: ...
    def collect(
        self,
        function: Callable[[Any, Any], Any] | None,
        keys: Iterable[Any],
        values: Iterable[Any],
        cells: memoryview,
        /,
    ) -> None:
        """Adds the pairs that `mapped_pairs` would yield for the same arguments."""

    def extend(self, result: Any, function_name: str, /) -> None:
        """Adds the pairs that `checked_pairs` would yield for the same arguments."""

    def drain(self) -> Iterator[tuple[int, bytes]]:
        """Empties the table at once, and yields its contents as (partition, block), sorted."""

class Merge:
    """A stable merge of sorted runs, each an iterator of blocks. It yields (key, values).

    It adds one to `cells[0]` for each key, and keeps `cells[1]` equal to `pairs`. An error that
    occurs while reading is kept as `failure` and raised again by every later read, so that a
    user's `except` cannot turn it into an incomplete result.
    """

    failure: BaseException | None
    key: Any  # the current one
    keys: int
    pairs: int
    heaviest_key: Any  # of the keys that have ended, the first with the most pairs
    heaviest_pairs: int

    def __init__(
        self, runs: Sequence[Iterator[bytes]], sorted_values: bool, cells: memoryview, /
    ) -> None: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> tuple[Any, Iterator[Any]]: ...
    def next_pair(self) -> tuple[Any, Any] | None:
        """The next key and value, for a reader that wants no groups. None at the end."""

    def copy(self, write: Callable[[bytes], None], /) -> None:
        """Writes the merged blocks, without decoding keys or values."""

def checked_pairs(result: Any, function_name: str, /) -> Iterator[tuple[Any, Any]]:
    """Yields the pairs in what a user's function returned. Anything else raises `BadPair`."""

def lifting(
    function: Callable[[Any, Any], Any] | None, lift: Callable[[Any], Any], /
) -> Callable[[Any, Any], Iterator[tuple[Any, Any]]]:
    """A map that gives the pairs of `function`, with `lift` applied to each value.

    If `function` is None, the pair is the record itself.
    """

def row_picker(
    *columns: tuple[Any, Callable[[Any], Any], Callable[[Any], Any] | None],
) -> Callable[[Any], Any]:
    """A function from a value to a row, as `job/aggregate_rows.py` describes it.

    A column is `(of, pick, check)`. Its cell is `pick(value)`, which need not be called where it
    would give `value[of]`, or the value itself as `of` is None. A cell that is not None, an int or
    a float is replaced by `check(cell)`.
    """

def take_columns(
    values: Iterator[Any], width: int, /
) -> tuple[tuple[list[Any], ...], bytes, list[Any] | None]:
    """Takes a bounded number of rows. Returns their columns, the columns' kinds, and an ending.

    Columns hold no None, and one more at the end holds the rows. A kind is `-` for no cells, `i`
    for ints, `f` for floats that are neither NaN, -0.0 nor near overflowing, and else `o`. The
    ending is None after the last value, the list that came in place of a row, or else `[]`.
    """

def row_reducer(
    width: int,
    calls_for: Callable[[bytes], Sequence[tuple[Any, int | None, Callable[..., Any]]]],
    of_many: Callable[[Any, Any, Iterator[Any]], dict[Any, Any]],
    is_dict: bool,
    /,
) -> Callable[[Any, Iterator[Any]], Iterable[tuple[Any, Any]]]:
    """A reduce that gives a dict of results, or without `is_dict` the one whose name is None.

    If `take_columns` takes all of a key's values, `calls_for(kinds)` lists `(name, column, f)`.
    A result is `f` of the column at that position, or else `f(key, columns, kinds)`. If it does
    not, the results are `of_many(key, taken, values)`.
    """

def switched(
    cell: memoryview, usual: Callable[..., Any], other: Callable[..., Any], /
) -> Callable[..., Any]:
    """A function that calls `usual` while `cell[0]` is zero, and else `other`."""

def mapped_pairs(
    function: Any, keys: Iterable[Any], values: Iterable[Any], cells: memoryview, /
) -> Iterator[tuple[Any, Any]]:
    """Yields the pairs of `function` for each record, and counts the records in `cells[0]`.

    If `function` is None, it yields the records themselves.
    """

def encode_key(key: Any, /) -> bytes:
    """Returns the same bytes as `keys.encode_key`, which it calls for uncommon types."""

def pack_pairs(pairs: Iterator[tuple[Any, Any]], /) -> tuple[int, bytes]:
    """Encodes pairs until a block is full. Returns their number (0 at the end) and the block."""

def unpack_pairs(block: bytes, /) -> tuple[list[Any], list[Any]]:
    """Returns the keys and the values in a block from `pack_pairs`."""

def quick_sum(
    values: Iterator[Any], slow_sum: Callable[[tuple[Any, ...], Iterator[Any]], Any], /
) -> Any:
    """Adds values that are all small ints or all floats, and leaves any others to `slow_sum`.

    `slow_sum` gets a few values with the same sum as those read so far, and then the rest.
    """

def set_pulse(cell: memoryview, /) -> None:
    """Sets the counter that goes up for each value read and each pair yielded. See `watch.py`."""

def thread_stacks(
    current_frames: Callable[[], dict[int, FrameType]], /
) -> dict[int, list[tuple[CodeType, int, int]]]:
    """By thread, the code, offset and line of each call, innermost first.

    `current_frames` is `sys._current_frames`.
    """
