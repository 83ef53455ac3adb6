import re
from itertools import product

import pytest

from podreduce.spec.names import attempt_name, job_label, task_name

DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
LABEL_VALUE = r"[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?"


@pytest.mark.parametrize(
    "job", ["a", "a.b", "x" * 63, "x" * 253, "a." * 126 + "a", "ab-" * 84 + "c"]
)
def test_any_job_name_gives_valid_pod_names_and_labels(job):
    assert re.fullmatch(LABEL_VALUE, job_label(job))
    for kind, index in [("map", 0), ("reduce", 199_999), ("cleanup", 0)]:
        assert re.fullmatch(DNS_LABEL, attempt_name(job, "uid", kind, 129, 12, index, 1000))


def test_long_names_that_differ_only_at_the_end_get_different_labels():
    assert job_label("x" * 252 + "a") != job_label("x" * 252 + "b")
    assert job_label("wordcount") == "wordcount"


def test_attempts_get_different_names_even_in_a_job_made_again():
    attempts = list(product(["old", "new"], ["map"], [1, 5], [0, 1], [1, 11], [1, 11]))
    assert len({attempt_name("x" * 253, *attempt) for attempt in attempts}) == len(attempts)


def test_a_name_never_changes_as_a_new_master_must_find_the_pod():
    assert attempt_name("wordcount", "uid", "map", 1, 0, 3, 2) == "wordcount-dc99576b-map-3-2"


def test_task_names():
    names = [task_name("plan", "", 0), task_name("map", "", 3), task_name("reduce", "step2", 0)]
    assert names == ["plan", "map-3", "step2-reduce-0"]
