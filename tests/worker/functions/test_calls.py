"""The retries and the timeout of `mr.concurrent`."""

import asyncio
import errno
import pickle
import random
import threading
from email.message import Message
from email.utils import formatdate
from types import SimpleNamespace
from urllib.error import HTTPError

import pytest

import podreduce as mr
from podreduce.common.progress import Place, Progress
from podreduce.io.formats.records import Batch
from podreduce.job.step import Step
from podreduce.worker.functions import calls, rate, retries
from podreduce.worker.functions.calls import CallContext
from podreduce.worker.functions.mapping import MapRun
from tests.support.inline import run_inline


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", 0.001)


def mapped_with_ticks(mapper, tick):
    run = MapRun(mapper, Progress(), call_context=CallContext(tick=tick))
    return list(run.pairs([Batch(["k"], ["v"], Place("in"))]))


@pytest.mark.parametrize("timeout", [None, 60])
@pytest.mark.parametrize("is_async", [False, True])
def test_failed_tries_leave_no_trace_and_each_takes_a_turn(quick, monkeypatch, is_async, timeout):
    seen, turns = [], []
    monkeypatch.setattr(rate.RateLimit, "wait_for_turn", lambda self: turns.append(1))

    def ask(path, row):
        seen.append(row.pop("n"))
        mr.count("tries")
        mr.emit("side", len(seen), None)
        yield len(seen), None
        if len(seen) < 3:
            raise ConnectionError

    async def ask_later(path, row):
        for pair in ask(path, row):
            yield pair

    mapper = mr.concurrent(ask_later if is_async else ask, 2, 10, retries=2, timeout=timeout)
    found = mr.Job(map=mapper).test([("f", {"n": 7})])
    assert found == found.outputs["side"] == [(3, None)]
    assert (found.counters["tries"], seen, len(turns)) == (1, [7, 7, 7], 3)


@pytest.mark.parametrize(
    ("error", "tries"), [(ValueError(), 3), (MemoryError(), 1), (OSError(errno.ENOSPC, "full"), 1)]
)
def test_only_a_records_fault_is_retried(quick, error, tries):
    made = []

    def fail(key, value):
        made.append(key)
        raise error

    with pytest.raises(type(error)):
        mr.Job(map=mr.concurrent(fail, 2, retries=2)).test([("f", 1)])
    assert len(made) == tries


@pytest.mark.parametrize(("repeats", "tries"), [(0, 2), (1, 2), (3, 4)])
def test_skipping_adds_no_try_to_the_retries(quick, tmp_path, capsys, repeats, tries):
    source = f"""
    def ask(path, line):
        print("asked", line)
        yield int(line), None
    job = mr.Job(map=mr.concurrent(ask, 1, retries={repeats}))
    """
    assert run_inline(source, ["1\nx\n2"], tmp_path / "out", skipBadRecords=1).lines() == ["1", "2"]
    assert capsys.readouterr().out.count("asked x") == tries


def of_urllib(after):
    headers = Message()
    headers["retry-after"] = after
    return HTTPError("http://127.0.0.1", 429, "Too Many Requests", headers, None)


def with_response(after):
    class Response(SimpleNamespace):
        def __bool__(self):  # as in requests, for a status of 400 or more
            return False

    error = Exception()
    error.response = Response(headers={"retry-after": after, "date": formatdate(10, usegmt=True)})
    return error


def wrapped(after):
    error = RuntimeError()
    error.__cause__ = of_urllib(after)
    return error


@pytest.mark.parametrize(
    ("error", "asked"),
    [
        (of_urllib("30"), 30),
        (wrapped("30"), 30),
        (with_response("2.5"), 2.5),
        (with_response(formatdate(100, usegmt=True)), 90),
        (of_urllib(formatdate(90, usegmt=True)), 0),
        (of_urllib("9" * 5000), 3600),
        *((of_urllib(text), 0) for text in ("soon", "-5", "nan", "1 Jan 99999999999 00:00")),
        (ValueError(), 0),
    ],
)
def test_a_retry_waits_for_retry_after(error, asked):
    assert asked + 0.5 <= retries.pause_after(error, 1) <= asked + 1


def test_the_back_off_doubles_up_to_a_minute_and_spares_the_shared_generator():
    state = random.getstate()
    for failures, most in {2: 2, 3: 4, 7: 60, 5000: 60}.items():
        pauses = {retries.pause_after(ValueError(), failures) for _ in range(3)}
        assert len(pauses) == 3 and all(most / 2 <= pause <= most for pause in pauses)
    assert random.getstate() == state


def test_a_waiting_retry_is_no_stall(monkeypatch, capsys):
    ticks, errors = [], [of_urllib("700")]
    monkeypatch.setattr(calls, "monotonic", lambda: 100 * len(ticks))
    monkeypatch.setattr(calls, "_TICK_SECONDS", 0)

    def ask(key, value):
        if errors:
            raise errors.pop()
        yield len(ticks), None

    assert mapped_with_ticks(mr.concurrent(ask, 1, retries=1), lambda: ticks.append(1)) == [
        (8, None)
    ]
    assert "Waiting 701 s to retry after HTTPError" in capsys.readouterr().err


def test_a_call_within_its_timeout_is_no_stall():
    ticked = threading.Event()
    mapper = mr.concurrent(lambda key, value: [(ticked.wait(30), None)], 1, timeout=900)
    assert mapped_with_ticks(mapper, ticked.set) == [(True, None)]


def test_a_hung_call_frees_its_place_and_leaves_no_trace(quick):
    hung, may_go_on, has_ended = [], threading.Event(), threading.Event()

    def ask(key, value):
        if not hung:
            hung.append(threading.current_thread())
            may_go_on.wait(60)
            try:
                mr.count("late")
                mr.emit("late", key, value)
            finally:
                has_ended.set()
        may_go_on.set()
        yield has_ended.wait(60), hung[0].daemon

    found = mr.Job(map=mr.concurrent(ask, 1, retries=9, timeout=0.1)).test([("f", 1)])
    assert (found, dict(found.counters), found.outputs) == ([(True, True)], {}, {})


def test_a_hung_coroutine_is_cancelled():
    began, cancelled = threading.Event(), threading.Event()

    async def ask(key, value):
        try:
            began.set()
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    with pytest.raises(TimeoutError, match=r"its timeout of 0\.1 s"):
        mr.Job(map=mr.concurrent(ask, 1, timeout=0.1)).test([("f", 1)])
    assert not began.is_set() or cancelled.wait(60)


def test_a_record_that_times_out_is_skipped_with_the_line_where_it_hung(tmp_path):
    source = """
    import threading
    def ask(path, line):
        threading.Event().wait(60)
    job = mr.Job(map=mr.concurrent(ask, 1, timeout=0.2))
    """
    (skipped,) = run_inline(source, ["a"], tmp_path / "out", skipBadRecords=1).result().skipped
    assert "TimeoutError: the call did not end within its timeout of 0.2 s (job.py:5" in skipped


def test_a_map_that_was_stored_without_retries_and_timeout_still_matches():
    old = mr.concurrent(max, 2, 5)
    del vars(old)["retries"], vars(old)["timeout"]
    old = pickle.loads(pickle.dumps(old))
    stored = "{'map': {'function': 'max', 'calls': 2, 'per_second': 5, 'size': None}, "
    assert (old.retries, old.timeout) == (0, None)
    assert Step(map=old).outline().startswith(stored)
    assert Step(map=mr.concurrent(max, 2, 5)).outline().startswith(stored)
    assert not Step(map=mr.concurrent(max, 2, 5, retries=1)).outline().startswith(stored)
