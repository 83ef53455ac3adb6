"""Random jobs give what a plain sequential MapReduce gives."""

import datetime
import os
import pickle
import tempfile
from decimal import Decimal
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

import podreduce as mr
from podreduce.planner.merging import OVERRIDE_VARIABLE
from podreduce.worker.context import TaskContext
from tests.support.inline import run_inline

# Each line of input is the number of a record, whose pairs the job's file holds.
SOURCE = """
import pickle
RECORDS = pickle.loads({records!r})
def emit(path, line):
    mr.count("records")
    return RECORDS[int(line)]
def listed(key, values):
    yield key, list(values)
def added(key, values):
    yield key, sum(values)
def first(key, values):
    yield key, next(values)
def swapped(key, value):
    yield len(repr(value)) % 3, 1
job = mr.Job(map=emit, total_order={total_order}, {functions}){second_step}
"""
FUNCTIONS = {
    "reduce=sum": sum,
    "reduce=min": min,
    "reduce=max": max,
    "combine=added, reduce=added": sum,
    "reduce=listed": list,
    "reduce=first": lambda values: values[0],
    "reduce=listed, sort_values_by=lambda v: v % 3": lambda vs: sorted(vs, key=lambda v: v % 3),
}

numbers = st.integers(-3, 3) | st.booleans() | st.sampled_from([0.5, 1.0, Decimal(2), 2**70])
texts = st.text("aé\0", max_size=2)
kinds_of_key = st.sampled_from(
    [
        numbers,
        texts,
        st.binary(max_size=1),
        st.dates(datetime.date(2020, 1, 1), datetime.date(2020, 1, 5)),
        st.tuples(texts, numbers),
        st.none() | numbers | texts | st.tuples(numbers),
    ]
)
values = st.integers(-5, 5) | st.just(2**63 - 1)
inputs = kinds_of_key.flatmap(
    lambda keys: st.lists(st.lists(st.tuples(keys, values), max_size=5), max_size=25)
)


def sequential(pairs, fold):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return [(key, fold(found)) for key, found in groups.items()]


def rank(key):
    """The documented order of mixed keys."""
    if isinstance(key, tuple):
        return 5, [rank(item) for item in key]
    kinds = [type(None), int | float | Decimal, str, bytes, datetime.date]
    return next(n for n, kind in enumerate(kinds) if isinstance(key, kind)), key


@settings(max_examples=50 if "PODREDUCE_TEST_REPEATS" in os.environ else 20)
@given(
    records=inputs,
    functions=st.sampled_from(sorted(FUNCTIONS)),
    total_order=st.booleans(),
    two_steps=st.booleans(),
    reducers=st.integers(1, 3),
    split_size=st.integers(12, 80),
    buffer=st.sampled_from([1, 300, 1 << 20]),
    merges=st.sampled_from(["always", "never"]),
)
def test_random_jobs(
    records, functions, total_order, two_steps, reducers, split_size, buffer, merges
):
    source = SOURCE.format(
        records=pickle.dumps(records),
        functions=functions,
        total_order=total_order,
        second_step=".then(map=swapped, reduce=sum, total_order=True)" * two_steps,
    )
    expected = sequential([pair for pairs in records for pair in pairs], FUNCTIONS[functions])
    if two_steps:
        expected = sequential([(len(repr(value)) % 3, 1) for _, value in expected], sum)
    expected.sort(key=lambda pair: rank(pair[0]))

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(TaskContext, "sort_bytes", buffer),
        mock.patch.dict(os.environ, {OVERRIDE_VARIABLE: merges}),
    ):
        text = "\n".join(map(str, range(len(records))))
        output = {"path": f"{folder}/out", "format": "pairs"}
        job = run_inline(source, [text], output, reducers=reducers, splitSize=split_size)
        parts = [list(mr.read_pairs(part)) for part in job.result().parts]
        assert bool(job.status.merges) == (merges == "always")
        assert job.result().counters.get("records", 0) == len(records)

    assert len(parts) == reducers
    assert all(part == sorted(part, key=lambda pair: rank(pair[0])) for part in parts)
    found = [pair for part in parts for pair in part]
    if not (total_order or two_steps):
        found.sort(key=lambda pair: rank(pair[0]))
    assert repr(found) == repr(expected)  # so 1 is not taken for True
