import gzip

import pytest

from podreduce.io.inputs.sampling import sample_records
from tests.support.files import MemoryStore, plan, write

COUNT = 60_000


def lines(numbers, template=b"%06d\n"):
    return b"".join(template % number for number in numbers)


def numbered(format):
    return write(((None, {"n": number}) for number in range(COUNT)), format)[0]


PADDED = b"%06d" + b" " * 93 + b"\n"
SORTED_INPUTS = {
    "small lines": lambda: {"a": lines(range(COUNT))},
    "large lines": lambda: {"a": lines(range(COUNT), PADDED)},
    "gzip": lambda: {"a.gz": gzip.compress(lines(range(COUNT)), 1)},
    "many files": lambda: {f"{n:06}": lines(range(n, n + 30)) for n in range(0, COUNT, 30)},
    "csv": lambda: {"a.csv": b"n,text\n" + lines(range(COUNT), b'%06d,"\n0,0\n"\n')},
    "parquet": lambda: {"a.parquet": numbered("parquet")},
    "pairs": lambda: {"a.pairs": numbered("pairs")},
}


def sample(store, count, **options):
    planned = plan(store, split=1 << 20, **options)
    return [
        (value, weight)
        for batch, weight in sample_records(store, planned.sources[0], planned.shards, count)
        for value in batch.values
    ]


@pytest.mark.parametrize("name", SORTED_INPUTS)
def test_a_sample_of_sorted_input_has_its_quantiles(name):
    found = sample(MemoryStore(SORTED_INPUTS[name]()), 500)
    assert 400 <= len(found) <= 600
    below = 0
    for value, weight in found:
        assert abs(int(value["n"] if isinstance(value, dict) else value) - below) < 0.03 * COUNT
        below += weight
    assert below == pytest.approx(COUNT, rel=0.02)


@pytest.mark.parametrize("options", [{}, {"format": "records", "record_size": 100}])
def test_a_large_input_is_sampled_cheaply_and_always_alike(options):
    store = MemoryStore({"a": lines(range(5 * COUNT), PADDED)})
    found = sample(store, 200, **options)
    assert len(store.reads) < 150
    assert sum(store.reads) < 5 * COUNT * 100 / 4
    assert all(int(value) >= 0 for value, _ in found)
    assert sum(weight for _, weight in found) == pytest.approx(5 * COUNT, rel=0.02)
    assert sample(store, 200, **options) == found


def test_a_small_input_is_its_own_sample_but_for_bad_records():
    assert sample(MemoryStore({"a.jsonl": b"1\n?\n2\n"}), 100) == [(1, 1), (2, 1)]
    assert sample(MemoryStore({"a": b""}), 100) == []
