"""The core in Python. It defines the byte format; the compiled core asks it about rare cases."""

from podreduce.shuffle.pure.keys import encode_key
from podreduce.shuffle.pure.merge import Merge, quick_sum
from podreduce.shuffle.pure.rows import (
    count_object_lines,
    has_only_quoted_cells,
    refilled_rows,
    split_csv,
)
from podreduce.shuffle.pure.table import Table
from podreduce.shuffle.pure.values import is_plain
from podreduce.shuffle.pure.yielded import (
    checked_pairs,
    columns_of,
    join_pairs,
    mapped_pairs,
    pack_pairs,
    unpack_pairs,
)

__all__ = [
    "Merge",
    "Table",
    "checked_pairs",
    "columns_of",
    "count_object_lines",
    "encode_key",
    "has_only_quoted_cells",
    "is_plain",
    "join_pairs",
    "mapped_pairs",
    "pack_pairs",
    "quick_sum",
    "refilled_rows",
    "split_csv",
    "unpack_pairs",
]
