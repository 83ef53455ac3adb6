"""Checks of the CRD, the user's rights, the operator and the worker image.

The last two are checked by running a tiny job.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version

from podreduce.cli.doctor.checks import CheckFailed, CheckResult, check, require
from podreduce.client.cluster.connection import Cluster, ClusterJob
from podreduce.client.cluster.resource import generate_name, resource_of
from podreduce.errors import JobError, StoreError
from podreduce.spec import names
from podreduce.spec.data import Storage
from podreduce.spec.job import parse_spec
from podreduce.workdir.removal import remove_folder

_OPERATOR_SECONDS = 10
_JOB_SECONDS = 300  # a node may have to start, and pull the image
_POLL_SECONDS = 0.2
_UPGRADE = "Install or upgrade the chart: docs/cluster.md."
_PROBE = """
import importlib.metadata
import podreduce as mr

def probe(path, line):
    mr.count("podreduce " + importlib.metadata.version("podreduce"))
    yield line, None
job = mr.Job(map=probe)
"""


def check_access(cluster: Cluster) -> Iterator[CheckResult]:
    def has_rights() -> None:
        wanted = [
            (verb, names.PLURAL, names.GROUP, "")
            for verb in ("create", "get", "list", "patch", "delete")
        ]
        wanted += [
            ("list", "pods", "", ""),
            ("get", "pods/log", "", ""),
            ("get", "secrets", "", Storage().secret_name),
        ]
        missing = [f"{right[0]} {right[1]}" for right in wanted if not cluster.may(*right)]
        require(not missing, f"you may not {', '.join(missing)}")

    fix = "Add yourself to the chart's `submitters`, and this namespace to its `jobNamespaces`."
    yield (
        rights := check(f"You may run jobs in the namespace {cluster.namespace}", fix, has_rights)
    )
    if not rights.problem:
        newest = _probe("s3://bucket/folder", cache={"path": "s3://bucket/cache"}, queue="queue")
        yield check(
            "The CRD has all of this podreduce's fields",
            _UPGRADE,
            lambda: cluster.create(newest, dry_run=True),
        )


def check_a_job(cluster: Cluster, parent: str, queue: str | None) -> Iterator[CheckResult]:
    job = cluster.create(_probe(parent, queue=queue))
    ours = version("podreduce")

    def wait(seconds: float) -> Iterator[ClusterJob]:
        give_up = time.monotonic() + seconds
        while time.monotonic() < give_up:
            yield cluster.job(job.name)
            time.sleep(_POLL_SECONDS)

    def is_taken() -> None:
        status = next((each.status for each in wait(_OPERATOR_SECONDS) if each.status.phase), None)
        if status is None:
            raise CheckFailed(f"none took a job within {_OPERATOR_SECONDS} s")
        require(
            status.operator_version == ours, f"it is {status.operator_version or 'an older one'}"
        )

    def runs() -> None:
        for status in (each.status for each in wait(_JOB_SECONDS)):
            is_hopeless = (
                status.holdup == "CannotStart" and "nodes are available" not in status.message
            )
            if status.ended or is_hopeless:
                break
        require(status.phase == "Succeeded", status.message or f"the job is still {status.phase}")
        found = [name for name in status.counters if name.startswith("podreduce ")]
        require(found == [f"podreduce {ours}"], f"it has {', '.join(found)}")
        require(not status.warnings, " ".join(status.warnings))

    try:
        fix = f"Check its pod, and that {cluster.namespace} is in `jobNamespaces`. {_UPGRADE}"
        yield (operator := check(f"An operator of version {ours} takes jobs", fix, is_taken))
        if not operator.problem:
            fix = "Check `worker.image`, `imagePullSecrets`, and that pods can reach the store."
            yield check(f"A worker of version {ours} runs a job", fix, runs)
    finally:
        _remove(cluster, job)


def _remove(cluster: Cluster, job: ClusterJob) -> None:
    """Deletes the job and then its output. In the other order, its cleanup would commit again."""
    latest = cluster.find(job.name)
    cluster.delete(job)
    if latest and latest.status.phase in ("Committing", "Succeeded"):
        give_up = time.monotonic() + _JOB_SECONDS
        while cluster.find(job.name) and time.monotonic() < give_up:
            time.sleep(_POLL_SECONDS)
    with suppress(JobError, StoreError):  # the store's own checks have said why
        remove_folder(cluster.store(job), job.output)


def _probe(parent: str, **fields: object) -> dict[str, object]:
    name = generate_name("doctor")
    spec = {"code": {"python": _PROBE}, "inputs": [{"text": "x"}], "maxAttempts": 1, **fields}
    spec |= {"output": {"path": f"{parent}/{name}"}, "storage": {"scratch": parent}}
    return resource_of(parse_spec(spec), {"name": name})
