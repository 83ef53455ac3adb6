"""Branches, side inputs, further outputs and names, in `job.test`."""

import pytest

import podreduce as mr
from podreduce.errors import JobError
from podreduce.spec.limits import MAX_STEPS

LINES = [("a.txt", "b a b")]


def words(path, line):
    mr.count("lines")
    mr.emit("seen", None, line)
    return [(word, 1) for word in line.split()]


def listed(key, values):
    yield key, list(values)


@pytest.fixture
def counts():
    return mr.Job(map=words, reduce=sum)


def test_a_job_that_two_steps_read_runs_once(counts):
    doubled = counts.then(map=lambda word, n: [(word, 2 * n)])
    found = mr.Job(map={doubled: None, counts: None}, reduce=listed).test(LINES)
    assert found == [("a", [2, 1]), ("b", [4, 2])]
    assert (found.counters, found.outputs) == ({"lines": 1}, {"seen": [(None, "b a b")]})


def test_values_of_jobs_and_inputs_arrive_in_the_order_of_the_dict():
    first = mr.Job(map={"x": None})
    job = mr.Job(map={"y": None, first: None, "x": lambda k, v: [(k, -v)]}, reduce=listed)
    assert job.test({"x": [("k", 1)], "y": [("k", 2)]}) == [("k", [2, 1, -1])]


def test_a_branch_that_changes_its_values_leaves_the_other_alone():
    rows = mr.Job()
    changed = rows.then(map=lambda key, row: row.clear())
    job = mr.Job(map={changed: None, rows: None}).also(again=mr.Job())
    assert (
        job.test([(1, {"a": 1})]) == job.test([(1, {"a": 1})]).outputs["again"] == [(1, {"a": 1})]
    )


def test_every_function_of_a_step_has_its_side_inputs(counts):
    total = counts.then(map=lambda word, n: [(["all"], n)], reduce=sum)
    job = counts.then(
        map=lambda word, n: [(word, n / mr.side["total"]["all",])],
        reduce=lambda word, shares: [(word, round(sum(shares) * mr.side["total"]["all",]))],
        side={"total": total},
    )
    assert job.test(LINES) == [("a", 1), ("b", 2)] and not mr.side


@pytest.mark.parametrize(
    ("use", "error"),
    [
        (lambda: mr.side["other"], "no side input 'other' here"),
        (lambda: mr.side["s"].update(a=5), "read-only"),
        (lambda: mr.side["s"].__setitem__("a", 5), "read-only"),
    ],
)
def test_a_side_input_is_only_read_and_only_by_its_name(counts, use, error):
    with pytest.raises((KeyError, TypeError), match=error):
        counts.then(map=lambda *_: use(), side={"s": counts}).test(LINES)


def test_a_repeated_key_in_a_side_input_points_to_a_join():
    with pytest.raises(JobError, match=r"side input 's' has the key 'b' more than once.*join"):
        mr.Job(side={"s": mr.Job(map=words)}).test(LINES)


def test_further_outputs_are_kept_by_later_steps(counts):
    found = counts.also(counts=counts).then(map=lambda word, n: [(n, word)]).test(LINES)
    assert (found, found.outputs["counts"]) == ([(1, "a"), (2, "b")], [("a", 1), ("b", 2)])


def test_emit_cannot_write_to_the_output_of_a_step(counts):
    with pytest.raises(JobError, match="emits to 'seen', which holds the pairs"):
        counts.also(seen=counts).test(LINES)


def test_an_input_that_no_step_reads_is_named():
    with pytest.raises(JobError, match="none for the input 'y'"):
        mr.Job(map={"x": None}).then().test({"x": [], "y": []})


def test_steps_without_a_name_are_numbered_as_they_were_made(counts):
    job = counts.then(name="embed").then()
    assert [step.label for step in job.steps] == ["", "embed", "step3"]


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda a: a.then(name="x").then(name="x"), "two steps are named 'x'"),
        (lambda a: a.then(name="step2"), "cannot name a step"),
        (lambda a: a.then(name="reduce"), "cannot name a step"),
        (lambda a: a.then(name="a.b"), "cannot name a step"),
        (lambda a: a.also(x=a).also(x=a.then()), "two jobs go to the output 'x'"),
        (lambda a: a.also(x=[]), "also takes names and jobs"),
        (lambda a: a.then(side=a), "side takes a dict"),
        (lambda a: a.then(map={a: None}), r"write mr.Job\(map="),
        (lambda a: a.then(outputs=("x",)), "keyword argument 'outputs'"),
        (lambda a: mr.Job(map={3: None}), "an input's name or a job"),
        (lambda a: mr.Job(map={a: None, a.also(x=a): None}), "the same pairs"),
        (lambda a: mr.Job(map={a: None}, read=print), "this step reads none"),
    ],
)
def test_mistakes_are_named_as_the_job_is_written(counts, make, error):
    with pytest.raises((TypeError, ValueError), match=error):
        make(counts)


def test_the_most_steps():
    job = mr.Job()
    for _ in range(MAX_STEPS - 1):
        job = job.then(map=lambda key, n: [(key, n + 1)])
    assert job.test([("k", 1)]) == [("k", 256)]
    with pytest.raises(ValueError, match="at most 256 steps"):
        job.then()
