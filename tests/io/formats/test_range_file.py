import io
from random import Random

import pytest

from podreduce.io.formats.range_file import RangeFile

DATA = Random(0).randbytes(50_000)


def opened(requests):
    def stored(start, end):
        requests.append((start, end))
        data = DATA[start:end]
        return (data[at : at + 777] for at in range(0, len(data), 777))

    return RangeFile("f", len(DATA), stored, lambda start, end: stored(start, len(DATA)))


@pytest.mark.parametrize("seed", range(5))
def test_it_reads_as_a_file_does_whatever_it_was_told_to_expect(seed):
    random, file, real = Random(seed), opened([]), io.BytesIO(DATA)
    for _ in range(500):
        if random.random() < 0.1:
            file.expect(range(at, at + 6000) for at in random.sample(range(len(DATA)), 3))
        if random.random() < 0.3:
            at = random.randrange(len(DATA) + 100)
            assert file.seek(at) == real.seek(at)
        size = random.choice((-1, 0, 1, 1, 900, 900, 8000))
        assert (file.read(size), file.tell()) == (real.read(size), real.tell())


def test_consecutive_reads_share_a_request():
    file = opened(requests := [])
    assert b"".join(iter(lambda: file.read(100), b"")) == DATA
    assert len(requests) == 1


def test_expected_ranges_are_fetched_once_when_read_in_turn():
    file = opened(requests := [])
    file.expect([range(10_000), range(30_000, 40_000)])
    for at in (0, 30_000, 5000, 35_000):
        file.seek(at)
        assert file.read(5000) == DATA[at : at + 5000]
    assert requests == [(0, 10_000), (30_000, 40_000)]
