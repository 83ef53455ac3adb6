"""Which loops over a key's values may be followed by another pass."""

from contextlib import nullcontext

import pytest

from podreduce.errors import CodeError
from podreduce.shuffle import Values


def breaks_in_a_handler(values):
    for value in values:
        try:
            int(value)
        except ValueError:
            break
    return list(values)


def passes_in_a_handler(values):
    for value in values:
        try:
            int(value)
        except ValueError:
            continue
    return list(values)


def loops_inside_a_block(values):
    with nullcontext():
        for value in values:
            for _ in value:
                break
    return list(values)


def test_the_rest_may_be_read_after_a_loop_that_can_break():
    assert breaks_in_a_handler(Values(iter("12").__next__)) == []


@pytest.mark.parametrize("function", [passes_in_a_handler, loops_inside_a_block])
def test_a_loop_that_always_reads_all_leaves_nothing_to_read(function):
    with pytest.raises(CodeError, match="only once"):
        function(Values(iter("12").__next__))
