"""The shuffle: sorts and partitions what map gives, and merges it for reduce, in bounded memory.

Keys of different kinds sort in this order: None, numbers (bool, int, float and Decimal together,
by value), str (by code point), bytes, date, naive datetime, aware datetime (by instant), tuples
and lists (item by item).

Work that is done for every pair belongs to a core: `native/` in C, or its twin `pure/` where there
is no compiler. They share one byte format. Everything else is Python over either core.
"""

from podreduce.shuffle import core
from podreduce.shuffle.bands import merge_bands
from podreduce.shuffle.blocks import DamagedRun, Run
from podreduce.shuffle.collector import Collector
from podreduce.shuffle.combine import built_in
from podreduce.shuffle.counting import SortedCounts
from podreduce.shuffle.extremes import check_order, contenders
from podreduce.shuffle.keys import kind_of
from podreduce.shuffle.merger import Merger
from podreduce.shuffle.partition import choose_boundaries
from podreduce.shuffle.spill import SpillFile
from podreduce.shuffle.sums import exact_parts, is_number, rounded
from podreduce.shuffle.unsorted import (
    Segment,
    copied_blocks,
    packed_blocks,
    read_unsorted,
    write_unsorted,
)
from podreduce.shuffle.watch import Values, report_progress_to

# import-linter sees no C module, so it would take `from ...core import` as importing the root.
checked_pairs = core.checked_pairs
encode_key = core.encode_key
mapped_pairs = core.mapped_pairs
unpack_pairs = core.unpack_pairs

__all__ = [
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
    "contenders",
    "copied_blocks",
    "encode_key",
    "exact_parts",
    "is_number",
    "kind_of",
    "mapped_pairs",
    "merge_bands",
    "packed_blocks",
    "read_unsorted",
    "report_progress_to",
    "rounded",
    "unpack_pairs",
    "write_unsorted",
]
