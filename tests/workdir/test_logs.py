from hypothesis import given
from hypothesis import strategies as st

from podreduce.workdir.logs import BoundedLog, abridged, since

TEXT = "".join(f"line {n}\n" for n in range(100_000))


def stored(text):
    log = BoundedLog()
    log.write(text.encode())
    return log.content().decode()


def test_a_log_that_is_cut_twice_has_one_mark_with_the_whole_count():
    cut = f"{TEXT[:25]}\n[{len(TEXT) - 100:,} bytes left out]\n{TEXT[-75:]}"
    assert abridged(stored(TEXT), 100) == abridged(TEXT, 100) == cut


@given(st.lists(st.integers(0, 380_000), max_size=3))
def test_a_follower_that_keeps_up_sees_every_byte_once(steps):
    shown, offset, length = "", 0, 0
    for step in steps:
        length += step
        new, offset = since(stored(TEXT[:length]), offset)
        shown += new
    assert shown == TEXT[:length]


def test_a_follower_that_falls_behind_is_told_how_much_it_missed():
    new, offset = since(stored(TEXT), 200_000)
    assert (
        new == f"\n[{len(TEXT) - 200_000 - (384 << 10):,} bytes left out]\n{TEXT[-(384 << 10) :]}"
    )
    assert offset == len(TEXT)
