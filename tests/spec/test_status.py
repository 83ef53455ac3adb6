"""Statuses outlive the master that wrote them."""

import json
from pathlib import Path

import pytest

from podreduce.spec.status import CHECKPOINT_VERSION, JobStatus, NewerCheckpoint
from tests.support.scheduling import MEMORY, Table


@pytest.fixture
def stored():
    """Never regenerate this file: jobs in clusters hold such statuses."""
    return json.loads(Path(__file__).with_name("status-v1.json").read_text())


def test_a_version_1_status_goes_on(stored):
    table = Table(maxAttempts=2)
    table.status = JobStatus.model_validate(stored)
    assert table.decide().started == ["reduce-2/1", "reduce-4/0", "reduce-5/0"]
    told = table.assignment("reduce-2/1")
    assert (told.epoch, told.memory) == (1, 2 * MEMORY)
    assert list(told.manifests) == stored["checkpoint"]["manifests"]
    assert table.wake().started == ["reduce-1/1"]
    assert table.fail("reduce-1/1").status.message == "reduce-1 failed 2 times: boom"
    assert table.show(resume_token="1").finish().status.reduces == "6/6"


def test_a_status_survives_its_manifest(stored):
    status = JobStatus.model_validate(stored)
    assert JobStatus.model_validate(status.to_fields()) == status
    assert JobStatus.model_validate_json(json.dumps(stored)) == status


@pytest.mark.parametrize("changes", [{}, {"novelty": 1, "done": [1, 2]}])
def test_a_newer_checkpoint_is_refused_not_misread(stored, changes):
    stored["checkpoint"] |= changes | {"version": CHECKPOINT_VERSION + 1}
    with pytest.raises(NewerCheckpoint, match=r"has version 2, .* up to version 1; upgrade"):
        JobStatus.model_validate(stored)


def test_damaged_setbacks_are_named(stored):
    stored["checkpoint"]["setbacks"] = "AAAA"
    with pytest.raises(ValueError, match=r"setbacks\n.*damaged"):
        JobStatus.model_validate(stored)
