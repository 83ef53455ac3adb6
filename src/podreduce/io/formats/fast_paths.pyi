"""The formats' inner loops in C, built from `native/`.

The parsers and encoders here handle only the common case. They hand anything else back to the
Python code that calls them, which has all the rules and all the error messages.
"""

from collections.abc import Callable, Iterator
from typing import Any

def count_object_lines(block: bytes, /) -> int:
    """Returns the number of lines if each begins with `{` and ends with `}`, and otherwise 0.

    No JSON value can span two such lines.
    """

def has_only_quoted_cells(block: bytes, delimiter: bytes, /) -> bool:
    """Whether each quote in these lines of CSV opens a cell, closes one, or is doubled in one."""

def split_csv(
    block: bytes, delimiter: bytes, is_quoting: bool, columns: tuple[list[str] | None, ...], /
) -> int:
    """Appends the cells of valid UTF-8 to the columns that are not None. Returns the row count.

    It returns 0 unless every line is one well-formed row that is not blank. The caller must then
    discard the columns.
    """

def refilled_rows(
    names: tuple[str, ...], columns: tuple[list[Any], ...], count: int, /
) -> Iterator[dict[str, Any]]:
    """Yields the rows of these columns as dicts, which the caller must not change.

    A dict is reused for the next row if nothing else refers to it.
    """

def is_plain(value: Any, /) -> bool:
    """Whether JSON and MessagePack can both store the value as it is, with no subclass or tuple."""

def encode_pairs(
    pairs: Iterator[tuple[Any, Any]],
    format: str,
    encode: Callable[[Any, Any], bytes],
    least_bytes: int,
    /,
) -> tuple[int, bytes]:
    """Encodes pairs until it has `least_bytes`. Returns their number (0 at the end) and the bytes.

    The pairs must be tuples, as from `checked_pairs`. For the commonest pairs of `text`, `raw` and
    `pairs`, it writes what `encode` would return without calling it.
    """

def columns_of(block: bytes, /) -> list[tuple[str, str | None, list[Any]]] | None:
    """Turns a block from `pack_pairs` into the columns of its rows.

    A column of bools, ints, floats or strs is (name, Arrow type, Arrow buffers). Any other is
    (name, None, values). Returns None if the pairs must be converted one by one.
    """
