import json

import msgspec
import pytest

from podreduce.spec import limits
from podreduce.spec.protocol import (
    ASSIGNMENT_VARIABLE,
    HASH_SEEDS,
    REPORT_BYTES,
    Assignment,
    Failure,
    NextStage,
    Report,
    assignment_environment,
    decode_report,
    encode_report,
)
from podreduce.spec.ranges import IndexSet
from tests.support.scheduling import Table

MANY_COUNTERS = {f"counter {n}": n for n in range(1000)}


def as_received(report):
    encoded = encode_report(report)
    assert len(encoded) <= REPORT_BYTES
    return decode_report(encoded.decode())


@pytest.mark.parametrize(
    "report",
    [
        Report(),
        Report(counters={"é": -1}, warning="odd", next=NextStage(1, "map", 3), input_shards=[1, 2]),
        Report(failure=Failure("OutputLost", "gone", fatal=True, lost="1-3,7")),
    ],
)
def test_a_small_report_arrives_whole(report):
    assert as_received(report) == report


@pytest.mark.parametrize("character", ["x", "é", "😀", "\0", '"', "\udcff"], ids=ascii)
def test_a_long_message_keeps_its_start(character):
    text = "KeyError: " + character * 10_000
    report = as_received(Report(Failure("UserError", text), MANY_COUNTERS, warning=text))
    assert report.failure.message.startswith("KeyError: ")
    assert report.failure.message.endswith("…")


def test_the_largest_plan_fits():
    most, many = limits.MAX_TASKS, (10**8,) * 3
    stage = NextStage(9999, "reduce", most, "x" * 35, "y" * 63, True, most, 10**15, many, many)
    done, shards = str(IndexSet(range(100_000, 100_170, 2))), [most] * limits.MAX_INPUTS
    texts = {"warning": "w" * 9999, "reuse": "r" * 9999, "verdict": "v" * 9999}
    report = as_received(
        Report(None, MANY_COUNTERS, next=stage, done=done, input_shards=shards, **texts)
    )
    assert (report.next, report.done, report.input_shards) == (stage, done, shards)


def test_the_first_counters_are_kept():
    counters = as_received(Report(counters=MANY_COUNTERS)).counters
    assert len(counters) > 70
    assert list(counters.items()) == list(MANY_COUNTERS.items())[: len(counters)]


def test_an_odd_counter_does_not_spoil_the_report():
    report = as_received(Report(counters={"huge": 2**70, "n" * 201: 1, "\udcff": 2, "fine": 3}))
    assert report.counters == {"\\udcff": 2, "fine": 3}


def test_a_long_list_of_lost_tasks_is_widened_not_cut():
    lost = IndexSet(range(5, 20_000, 2))
    report = as_received(Report(Failure("OutputLost", "m" * 9999, lost=str(lost))))
    assert set(lost) <= set(IndexSet.parse(report.failure.lost)) <= set(range(5, 20_000))


@pytest.mark.parametrize(
    "message",
    [
        "",
        "Segmentation fault",
        b"\xff",
        "\udcff",
        "[]",
        '{"counters":{"n":1',
        '{"counters":{"n":"1"}}',
        '{"next":{"number":1,"kind":"map","tasks":200001}}',
        '{"failure":{"reason":"two words","message":""}}',
        '{"failure":{"reason":"OutputLost","message":"","lost":"1-x"}}',
        '{"other":' + "[" * 4000,
    ],
    ids=lambda message: ascii(message[:30]),
)
def test_what_is_not_a_report_reads_as_none(message):
    assert decode_report(message) is None


def test_the_kubelet_finds_nothing_to_expand_in_users_text():
    text = r"$(HOME) $$ \$(PATH) é" + "$" * 100_000
    table = Table(params={"text": text}, output={"path": "s3://b/$(HOME)/out"}).decide()
    assignment = table.assignment("plan/0")
    variables = assignment_environment(assignment, table.spec.to_json())
    assert all("$" not in value and len(value.encode()) < 128_000 for value in variables.values())
    assert msgspec.json.decode(variables.pop(ASSIGNMENT_VARIABLE), type=Assignment) == assignment
    assert [variables.pop(name) for name in HASH_SEEDS] == ["0", "0"]
    assert json.loads("".join(variables.values()))["params"] == {"text": text}
    assert list(variables.values())[-1] == ""


def test_only_a_plan_is_sent_the_spec():
    assignment = Table.planned((1, 1)).assignment("map-0/0")
    assert list(assignment_environment(assignment, "{}")) == [*HASH_SEEDS, ASSIGNMENT_VARIABLE]
