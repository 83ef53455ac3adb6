"""Statuses outlive the master that wrote them."""

import json
from pathlib import Path

import pytest

from podreduce.spec.status import CHECKPOINT_VERSION, JobStatus, NewerCheckpoint
from tests.support.scheduling import Table


@pytest.fixture
def stored():
    """Never regenerate this file: jobs in clusters hold such statuses."""
    return json.loads(Path(__file__).with_name("status-v1.json").read_text())


def upgraded(stored, **checkpoint):
    table = Table(maxAttempts=2)
    stored["checkpoint"] |= checkpoint
    table.status = JobStatus.model_validate(stored)
    return table.decide()


def test_an_unfinished_job_of_version_1_is_planned_again_from_its_frozen_code(stored):
    table = upgraded(stored)
    told = table.assignment("plan/0")
    assert (told.epoch, told.manifest, told.code) == (2, "", stored["checkpoint"]["manifests"][0])
    assert (table.status.checkpoint.image, str(table.status.tasks["reduce"])) == ("worker:1", "2/6")
    assert table.finish().status.phase == "Succeeded"


def test_a_commit_of_version_1_goes_on_in_its_epoch(stored):
    table = upgraded(stored, stage=4, done="", setbacks="")
    assert (table.started, table.assignment("commit/0").epoch) == (["commit/0"], 1)
    assert table.finish().status.phase == "Succeeded"


def test_a_finished_job_of_version_1_stays_so_and_can_be_deleted(stored):
    table = upgraded(stored | {"phase": "Succeeded"}, stage=5, done="0", setbacks="")
    assert table.decision.settled and not table.started
    assert table.delete().decide().assignment("cleanup/0").purge


def test_a_job_of_version_1_whose_code_was_being_checked_stands_as_it_stood(stored):
    failed = {"type": "Failed", "status": "True", "reason": "UserError", "message": "boom"}
    condition = failed | {"lastTransitionTime": "2026-01-01T00:00:00Z"}
    saved = {"revision": "r", "stage": 3, "done": "", "condition": condition}
    table = upgraded(stored, stage=0, revising=saved)
    assert (table.status.phase, table.status.message, table.started) == ("Failed", "boom", [])


def test_a_status_survives_its_manifest(stored):
    status = JobStatus.model_validate(stored)
    assert JobStatus.model_validate(status.to_fields()) == status
    assert JobStatus.model_validate_json(json.dumps(stored)) == status


@pytest.mark.parametrize("changes", [{}, {"novelty": 1, "done": [1, 2]}])
def test_a_newer_checkpoint_is_refused_not_misread(stored, changes):
    stored["checkpoint"] |= changes | {"version": CHECKPOINT_VERSION + 1}
    with pytest.raises(NewerCheckpoint, match=r"has version 3, .* up to version 2; upgrade"):
        JobStatus.model_validate(stored)


def test_damaged_setbacks_are_named(stored):
    stored["checkpoint"] |= {"setbacks": "AAAA", "stage": 4}
    with pytest.raises(ValueError, match=r"setbacks\n.*damaged"):
        JobStatus.model_validate(stored)
