"""The status stays small, whatever the job and whatever its tasks report."""

import json
import random

from podreduce.scheduler import State
from podreduce.spec import limits
from podreduce.spec.protocol import Failure, Report
from podreduce.spec.ranges import IndexSet
from podreduce.spec.retries import RetryState
from tests.support.scheduling import MEMORY, Table

MOST_SLOTS = 5000


def test_the_worst_status_is_under_128_kib():
    rng, noise = random.Random(0), "x" * 3000
    table = Table.planned(*[(1, 1)] * 32, maxAttempts=99)
    while table.live != ["step32-reduce-0/0"]:
        table.succeed(*table.live, warning=f"{table.live}{noise}")

    # Every slot holds a task in trouble, each alone between finished ones with long indexes.
    troubled = rng.sample(range(100_000, limits.MAX_TASKS, 3), MOST_SLOTS)
    checkpoint = table.status.checkpoint
    checkpoint.work.tasks, checkpoint.work.input_shards = limits.MAX_TASKS, [2000] * 100
    checkpoint.done = str(IndexSet(sorted([*range(20), *troubled])).complement(limits.MAX_TASKS))
    checkpoint.retry_states = {
        index: RetryState(
            attempt=rng.randrange(30),
            counted_failures=rng.randrange(10),
            not_before=round(1_800_000_000 + rng.uniform(0, 60), 1),
            memory=MEMORY << rng.randrange(3),
        )
        for index in troubled
    }
    running = table.attempts.pop("step32-reduce-0/0")
    for index in range(20):
        counters = {f"{index}-{n}".ljust(limits.MAX_COUNTER_NAME, "c"): 2**62 for n in range(12)}
        failure = Failure("R" * 64, noise, fatal=index == 19) if index >= 10 else None
        table.attempts[index] = running
        table.change(index, index=index, state=State.ENDED, node="n" * 253)
        table.change(index, report=Report(failure=failure, counters=counters))

    status = table.ask().status
    assert (len(status.failures), status.phase) == (5, "Failed")
    assert len(status.checkpoint.retry_states) >= MOST_SLOTS
    assert len(json.dumps(status.to_fields())) < 128 * 1024


def test_a_job_whose_tasks_all_fail_remembers_no_more_of_them_than_it_has_slots():
    table = Table.planned((100, 1), maxAttempts=99)
    for _ in range(10):
        table.end(*table.live, failure=Failure("UserError", "boom")).decide().wake()
    assert list(table.status.checkpoint.retry_states) == [0, 1, 2, 3]


def test_a_random_half_of_200_000_tasks_may_come_from_the_cache():
    """The plan numbers them first, wherever their shards are, so they make one range."""
    table = Table(cache={"path": "s3://bucket/cache"}).decide()
    table.succeed(
        "plan/0",
        steps=[(limits.MAX_TASKS, 1)],
        stage={"reused": 100_000},
        done="0-99999",
        reuse="x" * 400,
    )
    assert table.live == [f"map-{100_000 + number}/0" for number in range(4)]
    assert table.status.maps == "100000/200000"
    assert len(json.dumps(table.status.to_fields())) < 2 * 1024


def test_the_checkpoint_does_not_grow_with_the_steps():
    table, sizes = Table.planned(*[(1, 0)] * limits.MAX_STEPS), []
    for step in (2, limits.MAX_STEPS):
        table.run_until(f"step{step}-map")
        sizes.append(len(json.dumps(table.status.checkpoint.to_fields())))
    assert sizes[1] < sizes[0] + 40 < 500
