"""`per_second`: the turns of one attempt, and the claims by which several share the rate."""

import random
from fractions import Fraction
from itertools import pairwise
from types import SimpleNamespace

import pytest

import podreduce as mr
from podreduce.common.progress import Place, Progress
from podreduce.errors import StoreError
from podreduce.io.formats.records import Batch
from podreduce.planner import idle_slots
from podreduce.storage import Router
from podreduce.worker.functions import rate, rate_claims
from podreduce.worker.functions.calls import CallContext
from podreduce.worker.functions.mapping import MapRun
from podreduce.worker.functions.rate import RateLimit
from podreduce.worker.functions.rate_claims import ClaimKeeper, RateClaim, Share
from tests.support.inline import run_inline
from tests.support.waiting import wait_for


class Clock:
    now = 1000.0

    def pass_by(self, seconds):
        self.now += seconds + 1e-9


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module, name in ((rate, "monotonic"), (rate, "time"), (rate_claims, "monotonic")):
        monkeypatch.setattr(module, name, lambda: clock.now)
    return clock


def turns(clock, limit, number):
    return [limit.wait_for_turn() or clock.now for _ in range(number)]


def settled(claims):
    for _ in range(3):
        for claim in claims:
            claim.renew()
    return sorted(claim.share for claim in claims)


def test_the_turns_of_all_shares_are_evenly_spaced(clock, monkeypatch):
    times = []
    for rank in range(3):
        monkeypatch.setattr(ClaimKeeper, "share", lambda self, rank=rank: Share(rank, 3))
        clock.now = 1000 + rank / 50
        times += turns(clock, RateLimit(10, object(), clock.pass_by), 5)
    assert all(0.1 < later - earlier < 0.11 for earlier, later in pairwise(sorted(times)))


def test_unused_turns_are_not_saved_up(clock):
    limit = RateLimit(10, None, clock.pass_by)
    turns(clock, limit, 2)
    assert limit.is_bottleneck
    clock.pass_by(60)
    times = turns(clock, limit, 11)
    assert 1 < times[-1] - times[0] < 1.1 and not limit.is_bottleneck


def test_the_attempts_that_are_left_get_the_whole_rate(clock, tmp_path):
    claims = [RateClaim(Router(), str(tmp_path), uid) for uid in "abc"]
    assert settled(claims) == [(0, 3), (1, 3), (2, 3)]
    claims.pop(0).release()
    assert settled(claims) == [(0, 2), (1, 2)]


def test_renewals_get_rarer_until_an_attempt_comes(clock, tmp_path):
    claim, pauses = RateClaim(Router(), str(tmp_path), "a"), []
    for _ in range(60):
        pauses.append(claim.renew())
        clock.pass_by(pauses[-1])
    assert pauses == sorted(pauses) and pauses[0] < pauses[-1]
    RateClaim(Router(), str(tmp_path), "b").renew()
    assert [claim.renew(), claim.renew()] == [0, pauses[0]]


def test_a_killed_attempts_claim_expires_after_it_would_have_stopped(clock, tmp_path):
    killed, retry = (RateClaim(Router(), str(tmp_path), uid) for uid in "ab")
    assert settled([killed]) == [(0, 1)]
    for _ in range(4):
        assert settled([retry]) == [None]
        clock.pass_by(0.6)
    assert (killed.share, settled([retry])) == (None, [(0, 1)])


@pytest.mark.parametrize("seed", range(5))
def test_shares_never_add_up_to_more_than_the_rate(clock, tmp_path, seed):
    """Others act, and time passes, between any two requests of an attempt."""
    draw, store, busy, totals = random.Random(seed), Router(), set(), set()

    def act():
        if (claim := draw.choice(claims)) not in busy:
            busy.add(claim)
            (claim.release if draw.random() < 0.15 else claim.renew)()
            busy.remove(claim)
        clock.pass_by(draw.choices([0.001, 0.8], [30, 1])[0])
        totals.add(sum(Fraction(1, each.share.among) for each in claims if each.share))

    def interrupted(request):
        def send(*arguments):
            while draw.random() < 0.4:
                act()
            return request(*arguments)

        return send

    slow = SimpleNamespace(**{n: interrupted(getattr(store, n)) for n in ("put", "list", "delete")})
    claims = [RateClaim(slow, str(tmp_path), uid) for uid in "abcd"]
    for _ in range(150):
        act()
    assert max(totals) == 1


def test_a_task_gives_up_its_share_while_its_last_call_is_under_way(tmp_path):
    def ask(key, value):
        if key == 0:
            wait_for(lambda: not any(tmp_path.iterdir()), "the claim to go")
        yield key, None

    context = CallContext(claim=RateClaim(Router(), str(tmp_path), "a"))
    run = MapRun(mr.concurrent(ask, 2, per_second=500), Progress(), call_context=context)
    assert len(list(run.pairs([Batch(range(9), range(9), Place("in"))]))) == 9


def test_a_claim_that_cannot_be_written_is_a_fault_of_the_store(tmp_path):
    (tmp_path / "file").touch()
    keeper = ClaimKeeper(RateClaim(Router(), f"{tmp_path}/file/rate", "a"))
    with pytest.raises(StoreError, match="per_second could not be shared"):
        wait_for(keeper.share, "the error")


def test_a_task_of_a_run_holds_a_claim(podreduce, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_text("a\n" * 9)
    (tmp_path / "job.py").write_text(
        "import glob, podreduce as mr\n"
        f"def claims(path, line): yield len(glob.glob('{tmp_path}/**/rate/*', recursive=True)), 1\n"
        "job = mr.Job(map=mr.concurrent(claims, 1, per_second=500))\n"
    )
    assert podreduce("run job.py -i in -o out").status == 0
    assert podreduce("cat out").out == "1\t1\n" * 9


@pytest.mark.parametrize("is_bottleneck", [True, False])
def test_more_tasks_are_advised_only_if_the_rate_has_room(tmp_path, monkeypatch, is_bottleneck):
    monkeypatch.setattr(idle_slots, "LONG_SECONDS", 0)
    monkeypatch.setattr(RateLimit, "is_bottleneck", is_bottleneck)
    source = "job = mr.Job(map=mr.concurrent(lambda *pair: [pair], 2, per_second=500))"
    warnings = run_inline(source, ["a\nb"], tmp_path / "out").result().warnings
    assert ["splitSize" in each for each in warnings] == [True] * (not is_bottleneck)
