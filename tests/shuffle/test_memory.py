import contextlib
import gc
import io
import os
import subprocess
import sys
import tracemalloc
import weakref
from itertools import product
from pathlib import Path
from random import Random

import pytest

from podreduce.errors import BadPair
from podreduce.io.formats import fast_paths
from podreduce.shuffle import DamagedRun, core, read_unsorted, write_unsorted
from podreduce.shuffle.spill import spare_cells
from tests.support.shuffle import (
    EDGE_KEYS,
    collector,
    groups,
    merger,
    partitions,
    random_value,
    run_of,
    unread_groups,
)

CASES = [
    "hot key",
    "sorted hot key",
    "distinct keys",
    "useless combiner",
    "large values",
    "many large values",
    "5,000 runs",
]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("case", CASES)
def test_the_process_stays_inside_its_memory(case):
    script = Path(__file__).with_name("measure_memory.py")
    share = subprocess.check_output([sys.executable, script, case, str(16 << 20)])
    assert float(share) < 1


def exercise(pairs):
    def keep(key, values):
        return [[key, value] for value in values]

    for options in ({}, {"combine": keep, "partition_by": repr}, {"sort_values_by": repr}):
        runs = partitions(pairs, memory=30_000, reducers=2, **options)
        list(merger(runs * 2, memory=20_000, sorted_values=True).reduce(keep))
    numbers = [(key, 2**62) for key, _ in pairs]
    next(unread_groups(merger(partitions(numbers, combine=sum, reducers=2, boundaries=[b"\xff"]))))
    out = io.BytesIO()
    sizes = [segment.size for segment in write_unsorted(pairs, out)]
    list(read_unsorted(run_of(out.getvalue()), sizes))
    rows = [(None, {"a": n, "b": str(n), "c": pair}) for n, pair in enumerate(pairs)]
    for each in (pairs, rows, [*rows, ("k", {"key": 1})]):
        fast_paths.columns_of(core.pack_pairs(iter(each))[1])
    list(core.mapped_pairs(keep, pairs, pairs, spare_cells()))
    next(core.mapped_pairs(None, pairs, pairs, spare_cells()))
    with contextlib.suppress(RuntimeError):
        list(core.mapped_pairs(lambda *_: next(iter(())), pairs, pairs, spare_cells()))
    for format, encode in product(("text", "raw"), (lambda *_: b"x", lambda *pair: pair)):
        with contextlib.suppress(TypeError):
            fast_paths.encode_pairs(iter(pairs), format, encode, 1 << 20)
    list(map(fast_paths.is_plain, pairs))
    for bad in ("ab", ([1, {}], 1), ("key", ["value", lambda: 0])):
        with contextlib.suppress(BadPair):
            partitions([*pairs[:5], bad])
        with contextlib.suppress(BadPair):
            write_unsorted([*pairs[:5], bad], out)
        with contextlib.suppress(BadPair):
            list(core.checked_pairs(bad, "map"))
    with contextlib.suppress(DamagedRun):
        groups([runs[0][:30] + b"?" + runs[0][31:]])


def test_the_compiled_core_leaks_nothing():
    random = Random(0)
    pairs = [(key, random_value(random)) for key in EDGE_KEYS]
    watched = [
        each for pair in pairs for each in (pair, *pair) if type(each) in (tuple, list, dict)
    ]
    watched = [each for each in watched if each]

    def after(rounds):
        for _ in range(rounds):
            exercise(pairs)
        gc.collect()
        sys._clear_type_cache()  # it keeps the names that were last looked up
        return tracemalloc.get_traced_memory()[0], [sys.getrefcount(each) for each in watched]

    tracemalloc.start()
    try:
        size, references = after(3)
        later_size, later_references = after(5)
    finally:
        tracemalloc.stop()
    assert later_references == references
    assert later_size - size < 5000  # one leaked object for each key would be 15,000


def test_an_abandoned_collector_and_merger_are_freed():
    gc.collect()
    files = len(os.listdir("/dev/fd"))
    unfinished = collector(memory=1)
    unfinished.collect(None, "abc", "def")
    unread = merger(partitions([("a", 1), ("b", 2)]) * 3, memory=1)
    next(unread_groups(unread))
    assert len(os.listdir("/dev/fd")) > files
    references = weakref.ref(unfinished), weakref.ref(unread)
    del unfinished, unread
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert len(os.listdir("/dev/fd")) == files


def test_calling_back_into_the_compiled_core_is_refused():
    each = collector(sort_values_by=lambda value: each.collect(None, "a", "b"))
    with pytest.raises(RuntimeError, match="already at work"):
        each.collect(None, "a", "b")
