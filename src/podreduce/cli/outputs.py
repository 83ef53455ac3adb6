"""Finding the committed output that NAME or PATH refers to, for `cat` and `get`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from podreduce.cli.targets import ClusterTarget, is_path, open_target
from podreduce.client.cluster.stores import open_store
from podreduce.client.local.history import latest_run
from podreduce.client.views.advice import path_address
from podreduce.common.urls import location
from podreduce.errors import JobError
from podreduce.io.outputs.success import holds_output_of, output_gone
from podreduce.spec.names import SUCCESS
from podreduce.storage import Store


@contextmanager
def open_output(
    target: str, namespace: str | None, context: str | None
) -> Iterator[tuple[Store, str, bool]]:
    """Gives the store, the location, and whether that is a single file."""
    is_here = any(map(os.path.isfile, [target, os.path.join(target, SUCCESS)]))
    if (is_here and not (namespace or context)) or is_path(target, namespace, context):
        with open_store(url := location(target), namespace, context) as store:
            is_output = store.stat(f"{url}/{SUCCESS}")
            if not (is_output or store.stat(url)):
                _explain_absence(store, target)
            yield store, url, not is_output
        return
    with open_target(target, namespace, context) as job:
        _require_success(job.name, job.status.phase, job.address)
        assert isinstance(job, ClusterTarget)
        if not holds_output_of(job.store, job.output, job.uid):
            raise output_gone(job.name, job.output)
        yield job.store, job.output, False


def _explain_absence(store: Store, path: str) -> NoReturn:
    if run := latest_run(store, location(path)):
        _require_success(run.name, run.status.get("phase"), path_address(path))
    if any(store.list(location(path))):
        raise JobError("NoOutput", f"{path} has no {SUCCESS}, so it is not a job's whole output")
    raise JobError("NoOutput", f"There is no output at {path}")


def _require_success(name: str, phase: str | None, address: str) -> None:
    if phase != "Succeeded":
        state = "failed" if phase == "Failed" else "has not ended"
        message = (
            f"{name} {state}, so it has no output. See: podreduce status {address}\n"
            f"For its pairs so far: podreduce cat {address} --partial"
        )
        raise JobError("NoOutput", message)
