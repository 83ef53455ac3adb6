"""The shuffle: sorts and partitions the map output, and merges it for reduce, in bounded memory.

A map task adds its pairs to a `Collector`, which writes one sorted run for each partition. A reduce
task gives its partition's runs to a `Merger`, which yields each key with its values. Both spill to
local disk when memory is full.

Keys of different kinds sort in this order: None, numbers (bool, int, float and Decimal together, by
value), str (by code point), bytes, date, naive datetime, aware datetime (by instant), tuples and
lists (item by item).

The work that is needed for every pair is done by the C extension `core`, which is built from
`native/` and documented in `core.pyi`. The byte format is described in `keys.py` for keys,
`native/codec.h` for values, `native/wire.h` for blocks and `blocks.py` for runs.
"""

from podreduce.shuffle import core
from podreduce.shuffle.bands import merge_bands
from podreduce.shuffle.blocks import DamagedRun, Run
from podreduce.shuffle.collector import Collector
from podreduce.shuffle.combine import built_in
from podreduce.shuffle.external_sort import ExternalSort
from podreduce.shuffle.extremes import check_order, contenders
from podreduce.shuffle.keys import kind_of
from podreduce.shuffle.merger import Merger
from podreduce.shuffle.partition import choose_boundaries
from podreduce.shuffle.spill import SpillFile
from podreduce.shuffle.sums import exact_parts, is_number, rounded
from podreduce.shuffle.unsorted import (
    Segment,
    copied_blocks,
    encoded_size,
    packed_blocks,
    read_unsorted,
    write_unsorted,
)
from podreduce.shuffle.watch import Values, report_progress_to

# import-linter sees no C module, so it would take `from ...core import` as importing the root.
checked_pairs = core.checked_pairs
encode_key = core.encode_key
lifting = core.lifting
mapped_pairs = core.mapped_pairs
row_picker = core.row_picker
row_reducer = core.row_reducer
switched = core.switched
take_columns = core.take_columns
thread_stacks = core.thread_stacks
unpack_pairs = core.unpack_pairs

__all__ = [
    "Collector",
    "DamagedRun",
    "ExternalSort",
    "Merger",
    "Run",
    "Segment",
    "SpillFile",
    "Values",
    "built_in",
    "check_order",
    "checked_pairs",
    "choose_boundaries",
    "contenders",
    "copied_blocks",
    "encode_key",
    "encoded_size",
    "exact_parts",
    "is_number",
    "kind_of",
    "lifting",
    "mapped_pairs",
    "merge_bands",
    "packed_blocks",
    "read_unsorted",
    "report_progress_to",
    "rounded",
    "row_picker",
    "row_reducer",
    "switched",
    "take_columns",
    "thread_stacks",
    "unpack_pairs",
    "write_unsorted",
]
