"""The shuffle: sorts and partitions what map gives, and merges it for reduce, in bounded memory.

Keys of different kinds sort in this order: None, numbers (bool, int, float and Decimal together,
by value), str (by code point), bytes, date, naive datetime, aware datetime (by instant), tuples
and lists (item by item).

Work that is done for every pair belongs to a core: `native/` in C, or its twin `pure/` where there
is no compiler. They share one byte format. Everything else is Python over either core.
"""

from podreduce.shuffle.blocks import DamagedRun, Run
from podreduce.shuffle.collector import Collector
from podreduce.shuffle.combine import built_in
from podreduce.shuffle.core import COMPILED, checked_pairs, encode_key, report_progress_to
from podreduce.shuffle.merger import Merger
from podreduce.shuffle.partition import choose_boundaries
from podreduce.shuffle.unsorted import copied_blocks, read_unsorted, write_unsorted
from podreduce.shuffle.watch import Values, take_empty_passes

__all__ = [
    "COMPILED",
    "Collector",
    "DamagedRun",
    "Merger",
    "Run",
    "Values",
    "built_in",
    "checked_pairs",
    "choose_boundaries",
    "copied_blocks",
    "encode_key",
    "read_unsorted",
    "report_progress_to",
    "take_empty_passes",
    "write_unsorted",
]
