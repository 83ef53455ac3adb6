"""The shuffle: sorts and partitions what map gives, and merges it for reduce, in bounded memory.

Keys of different kinds sort in this order: None, numbers (bool, int, float and Decimal together,
by value), str (by code point), bytes, date, naive datetime, aware datetime (by instant), tuples
and lists (item by item).

Work that is done for every pair belongs to a core: `native/` in C, or its twin `pure/` where there
is no compiler. They share one byte format. Everything else is Python over either core.
"""

from podreduce.shuffle.bands import merge_bands
from podreduce.shuffle.blocks import DamagedRun, Run
from podreduce.shuffle.collector import Collector
from podreduce.shuffle.combine import built_in
from podreduce.shuffle.core import (
    COMPILED,
    checked_pairs,
    columns_of,
    count_object_lines,
    encode_key,
    has_only_quoted_cells,
    is_plain,
    join_pairs,
    mapped_pairs,
    refilled_rows,
    report_progress_to,
    split_csv,
    unpack_pairs,
)
from podreduce.shuffle.counting import SortedCounts
from podreduce.shuffle.extremes import check_order, contenders
from podreduce.shuffle.merger import Merger
from podreduce.shuffle.partition import choose_boundaries
from podreduce.shuffle.pure.keys import kind_of
from podreduce.shuffle.spill import SpillFile
from podreduce.shuffle.sums import exact_parts, is_number, rounded
from podreduce.shuffle.unsorted import (
    Segment,
    copied_blocks,
    packed_blocks,
    read_unsorted,
    write_unsorted,
)
from podreduce.shuffle.watch import Values

__all__ = [
    "COMPILED",
    "Collector",
    "DamagedRun",
    "Merger",
    "Run",
    "Segment",
    "SortedCounts",
    "SpillFile",
    "Values",
    "built_in",
    "check_order",
    "checked_pairs",
    "choose_boundaries",
    "columns_of",
    "contenders",
    "copied_blocks",
    "count_object_lines",
    "encode_key",
    "exact_parts",
    "has_only_quoted_cells",
    "is_number",
    "is_plain",
    "join_pairs",
    "kind_of",
    "mapped_pairs",
    "merge_bands",
    "packed_blocks",
    "read_unsorted",
    "refilled_rows",
    "report_progress_to",
    "rounded",
    "split_csv",
    "unpack_pairs",
    "write_unsorted",
]
