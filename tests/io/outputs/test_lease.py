"""What keeps two commits apart, and an earlier output safe from one that cannot finish."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from podreduce.io.formats.names import part_name
from podreduce.io.outputs import lease
from podreduce.io.outputs.folder import list_leases
from podreduce.io.outputs.lease import LEASE_SECONDS, Lease
from podreduce.storage import Router, Unavailable
from podreduce.workdir.layout import Scratch
from podreduce.workdir.removal import abort_uploads
from tests.support.dying import Died
from tests.support.inline import (
    WORD_COUNT,
    InlineJob,
    interrupting,
    job_spec,
    names_in,
    run_attempt,
    run_inline,
)
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("clock")


def die():
    raise Died


@pytest.fixture
def out(tmp_path):
    return str(tmp_path / "out")


@pytest.fixture
def earlier(out):
    return run_inline(WORD_COUNT, ["old"], out)


def about_to_commit(out, source=WORD_COUNT, overwrite=True):
    job = InlineJob(job_spec(source, ["new"], {"path": out, "overwrite": overwrite}, reducers=2))
    return job, job.run(until="commit")


def test_a_rival_that_claims_just_after_the_first_look_is_waited_out(out, clock):
    store = interrupting("put", "_claim-", lambda: Router().put(f"{out}/_claim-rival", b""))()
    with Lease(store, out, "job", "name"):
        assert clock.now > LEASE_SECONDS


def test_a_holder_outlasts_the_lease_and_each_renewal_shows(root, clock, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.01)
    store = Router()
    with Lease(store, root, "job", "name") as held:
        for _ in range(4):
            clock.now += LEASE_SECONDS * 0.4
            for _ in range(3):  # the first renewal seen may have been sent before the clock moved
                seen = list_leases(store, root)
                wait_for(lambda seen=seen: list_leases(store, root) != seen, "a renewal")
            held.check()
    assert list_leases(store, root) == []


def test_a_commit_whose_claim_has_lapsed_changes_nothing(out, earlier, clock):
    def freeze():
        clock.now += LEASE_SECONDS

    job, commit = about_to_commit(out)
    report = run_attempt(job.spec, commit, router=interrupting("delete", "_SUCCESS", freeze))
    assert "could not be renewed" in report.failure.message
    assert earlier.lines() == ["old\t1"]


def test_a_lost_upload_is_found_before_the_earlier_output_is_touched(out, earlier):
    job, commit = about_to_commit(out)
    abort_uploads(Router(), Scratch(job.scratch))
    assert job.execute(commit, "commit").failure.reason == "OutputLost"
    assert earlier.lines() == ["old\t1"]


def test_a_retry_follows_the_stored_intent(out):
    source = "import os\njob = mr.Job(reduce=lambda key, values: [(os.urandom(8).hex(), None)])"
    job = InlineJob(job_spec(source, ["x"], out))
    reduce, commit = job.run(until="reduce"), job.run(until="commit")
    run_attempt(job.spec, commit, router=interrupting("put", "_SUCCESS", die))
    placed = Path(out, "part-00000").read_bytes()
    job.execute(reduce, "z-would-be-chosen")
    assert job.run().parts() == [placed]


def test_a_commit_goes_on_from_a_twin_that_worked_while_it_waited(out):
    job, commit = about_to_commit(out, overwrite=False)

    def twin():
        run_attempt(job.spec, commit, router=interrupting("put", "_SUCCESS", die))

    assert not run_attempt(job.spec, commit, router=interrupting("put", "_claim-", twin)).failure
    assert job.run().lines() == ["new\t1"]


@pytest.mark.parametrize("moment", ["commit.json", "_claim-", "intents", "_SUCCESS"])
def test_deleting_a_job_beside_a_commit_that_outlived_its_node(out, earlier, moment):
    job, commit = about_to_commit(out)
    run_attempt(job.spec, commit, router=interrupting("put", moment, job.delete))
    assert earlier.lines() == (["new\t1"] if moment == "_SUCCESS" else ["old\t1"])


def test_no_commit_begins_once_a_purge_has_looked_for_one(out, earlier):
    job, commit = about_to_commit(out)

    def late_commit():
        run_attempt(job.spec, commit, router=interrupting("put", "_SUCCESS", die))

    purge = replace(commit, kind="cleanup", purge=True)
    run_attempt(job.spec, purge, router=interrupting("walk", "uploads", late_commit))
    assert earlier.lines() == ["old\t1"]


def test_deleting_a_job_removes_its_dead_claim(out, earlier):
    job, commit = about_to_commit(out)

    def vanish():
        raise Unavailable("the node is gone")

    run_attempt(job.spec, commit, router=interrupting("put", "intents", vanish))
    assert len(list_leases(Router(), out)) == 1
    job.delete()
    assert names_in(out) == ["_SUCCESS", "part-00000"]


def test_part_names_sort_as_their_parts_do():
    assert part_name(20_000, "text", None, 100_001) < part_name(100_000, "text", None, 100_001)
    assert part_name(99_999, "text", None, 100_000) == "part-99999"
