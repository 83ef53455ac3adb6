import contextlib
import io
from datetime import datetime
from random import Random

import pytest

from podreduce.io.formats import fast_paths
from podreduce.shuffle import DamagedRun, Run, core, read_unsorted, write_unsorted
from podreduce.shuffle.blocks import HEADER_BYTES, SORTED, parse_header
from podreduce.shuffle.spill import SpillFile, spare_cells
from podreduce.storage import NotFound, Unavailable
from tests.support.shuffle import (
    ROOMY,
    collector,
    finish,
    groups,
    merger,
    partitions,
    run_of,
)

PAIRS = [("a", 1), ("b", (2.5, "x")), ("c", None)]


def unsorted(pairs):
    out = io.BytesIO()
    write_unsorted(pairs, out)
    return out.getvalue()


def damaged_copies(data):
    for at in range(len(data)):
        yield run_of(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        yield run_of(data[:at])._replace(size=len(data))
        yield run_of(data[: at or 1])
    yield run_of(data + b"\0")
    yield run_of(data + data)
    yield run_of(data + b"\0")._replace(size=len(data))


@pytest.mark.parametrize("memory", [1, ROOMY])
def test_any_damage_names_its_run(memory):
    (data,) = partitions(PAIRS)
    for run in damaged_copies(data):
        with pytest.raises(DamagedRun) as caught:
            groups([data, b"", run, data], memory=memory)
        assert caught.value.index == 2


def test_any_damage_to_unsorted_pairs_is_found():
    for run in damaged_copies(unsorted(PAIRS)):
        with pytest.raises(DamagedRun) as caught:
            list(read_unsorted(run, [run.size]))
        assert caught.value.index == 0


def test_the_two_layouts_are_not_mistaken():
    with pytest.raises(DamagedRun, match="another format"):
        groups([unsorted(PAIRS)])


def hot_key_blocks():
    (data,) = partitions([("hot", str(n) * 140_000) for n in range(4)])
    blocks = []
    while data:
        size = HEADER_BYTES + parse_header(data[:HEADER_BYTES], SORTED, 0).stored_size
        blocks.append(data[:size])
        data = data[size:]
    return blocks


@pytest.mark.parametrize("order", [(0, 2, 1, 3, 4), (0, 1, 1, 2, 3, 4), (0, 1, 2, 4), (0, 1, 2, 3)])
def test_whole_blocks_out_of_place_are_found(order):
    blocks = hot_key_blocks()
    with pytest.raises(DamagedRun):
        groups([b"".join(blocks[index] for index in order)])


def swallow(key, values):
    with contextlib.suppress(BaseException):
        list(values)
    yield key, "fine"


def disguise(key, values):
    try:
        list(values)
    except Exception:
        raise KeyError(key) from None


@pytest.mark.parametrize("reduce", [swallow, disguise])
def test_reduce_cannot_hide_damage(reduce):
    blocks = hot_key_blocks()
    del blocks[2]
    with pytest.raises(DamagedRun):
        list(merger([b"".join(blocks)]).reduce(reduce))


class FailsToLoad:
    def __reduce__(self):
        return int, ("not a number",)


class StopsOnLoad:
    def __reduce__(self):
        return next, (iter(()),)


@pytest.mark.parametrize("reduce", [swallow, disguise])
@pytest.mark.parametrize(
    ("value", "error"), [(FailsToLoad(), ValueError), (StopsOnLoad(), RuntimeError)]
)
def test_reduce_cannot_hide_a_value_that_does_not_load(reduce, value, error):
    with pytest.raises(error):
        list(merger(partitions([("a", value), ("a", 1)])).reduce(reduce))


@pytest.mark.parametrize(("error", "seen"), [(NotFound, DamagedRun), (Unavailable, Unavailable)])
def test_store_errors(error, seen):
    def refuse():
        raise error("s3://bucket/run")

    def break_off():
        yield b"x"
        refuse()

    for request in (refuse, break_off):
        with pytest.raises(seen, match="s3://bucket/run"):
            groups([*partitions(PAIRS), Run(100, request)])
        with pytest.raises(seen, match="s3://bucket/run"):
            list(read_unsorted(Run(100, request), [100]))


def test_a_damaged_spill_blames_this_machine(monkeypatch):
    each = collector(memory=1)
    each.collect(None, "ab", "cd")
    monkeypatch.setattr(SpillFile, "read_at", lambda self, start, size: bytes(size))
    with pytest.raises(OSError, match="spill file"):
        finish(each)


def test_the_compiled_decoders_survive_nonsense_that_passes_the_checksum():
    pairs = [(("k", n), [n, -1000, 0.5, "é", {b"b": (None, datetime.min)}]) for n in range(3)]
    pairs += PAIRS
    table = collector()._table
    table.extend(pairs, "map")
    ((_, sorted_block),) = table.drain()
    _, unsorted_block = core.pack_pairs(iter(pairs))
    rows = [(None, {"i": -n, "f": 0.5, "s": "é", "b": True, "x": pairs[n][1]}) for n in range(4)]
    _, block_of_rows = core.pack_pairs(iter(rows))
    random = Random(0)
    pickle_tag = 10  # pickle makes no promise about nonsense
    noise = [byte for byte in (*range(20), 0x7F, 0x80, 0xFF) if byte != pickle_tag]

    def garbled(block):
        block = bytearray(block[: random.randrange(1, 2 * len(block))])
        for _ in range(3):
            block[random.randrange(len(block))] = random.choice(noise)
        return bytes(block)

    def merge():
        runs = [iter([garbled(sorted_block)]) for _ in range(2)]
        return core.Merge(runs, True, spare_cells())

    refused = 0
    for read in 3000 * (
        lambda: core.unpack_pairs(garbled(unsorted_block)),
        lambda: fast_paths.columns_of(garbled(block_of_rows)),
        lambda: [list(values) for _, values in merge()],
        lambda: merge().copy(len),
    ):
        try:
            read()
        except Exception:
            refused += 1
    assert 4000 < refused < 12_000
