"""Chooses the compiled core, unless it is not built or PODREDUCE_PURE_PYTHON=1."""

import os
from importlib.util import find_spec

from podreduce.common.progress import Progress
from podreduce.shuffle import watch

COMPILED = (
    os.environ.get("PODREDUCE_PURE_PYTHON") != "1"
    and find_spec("podreduce.shuffle._native") is not None
)

if COMPILED:
    from podreduce.shuffle import _native as _core
else:
    from podreduce.shuffle import pure as _core  # type: ignore[no-redef]

Merge = _core.Merge
Table = _core.Table
checked_pairs = _core.checked_pairs
columns_of = _core.columns_of
count_object_lines = _core.count_object_lines
encode_key = _core.encode_key
has_only_quoted_cells = _core.has_only_quoted_cells
is_plain = _core.is_plain
join_pairs = _core.join_pairs
mapped_pairs = _core.mapped_pairs
pack_pairs = _core.pack_pairs
quick_sum = _core.quick_sum
refilled_rows = _core.refilled_rows
split_csv = _core.split_csv
unpack_pairs = _core.unpack_pairs


def report_progress_to(progress: Progress) -> None:
    """From now on, each value that is taken and each pair that is given shows life."""
    watch.set_pulse(progress.ticks)
    if COMPILED:
        _core.set_pulse(progress.ticks)
