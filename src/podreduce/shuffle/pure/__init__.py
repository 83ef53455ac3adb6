"""The core in Python. It defines the byte format; the compiled core asks it about rare cases."""

from podreduce.shuffle.pure.keys import encode_key
from podreduce.shuffle.pure.merge import Merge, quick_sum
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
    "encode_key",
    "is_plain",
    "join_pairs",
    "mapped_pairs",
    "pack_pairs",
    "quick_sum",
    "unpack_pairs",
]
