"""`podreduce cat`."""

import os
from collections.abc import Iterator
from typing import Annotated

from typer import Argument

from podreduce.cli import flags
from podreduce.cli.outcome import path_address
from podreduce.cli.stores import open_store
from podreduce.cli.targets import ClusterTarget, is_path, open_target
from podreduce.cli.terminal import show_data
from podreduce.errors import JobError
from podreduce.outputs.reading import part_as_text, result_as_text
from podreduce.outputs.result import Result
from podreduce.outputs.success import SUCCESS, read_result
from podreduce.store import Store
from podreduce.urls import location
from podreduce.workdir.runs import find_run


def cat(
    target: Annotated[
        str, Argument(metavar="NAME|PATH", help="A job on the cluster, an output folder or a part.")
    ],
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
) -> None:
    """Print a job's output as text."""
    is_here = any(map(os.path.isfile, [target, os.path.join(target, SUCCESS)]))
    if (is_here and not (namespace or context)) or is_path(target, namespace, context):
        with open_store(location(target), namespace, context) as store:
            show_data(_text_at(store, target))
        return
    with open_target(target, namespace, context) as job:
        assert isinstance(job, ClusterTarget)
        result = _result_of(job)
        show_data(result_as_text(job.store, result))


def _text_at(store: Store, path: str) -> Iterator[bytes]:
    url = location(path)
    if store.stat(f"{url}/{SUCCESS}"):
        return result_as_text(store, read_result(store, url))
    if store.stat(url):
        return part_as_text(store, url)
    if run := find_run(store, url):
        _require_success(run.name, run.status.get("phase"), path_address(path))
    if any(store.list(url)):
        raise JobError("NoOutput", f"{path} has no {SUCCESS}, so it is not a job's whole output")
    raise JobError("NoOutput", f"There is no output at {path}")


def _result_of(job: ClusterTarget) -> Result:
    from podreduce.client import Handle

    _require_success(job.name, job.status.phase, job.address)
    return Handle(job.cluster, job.job).result()


def _require_success(name: str, phase: str | None, address: str) -> None:
    if phase != "Succeeded":
        state = "failed" if phase == "Failed" else "has not ended"
        message = f"{name} {state}, so it has no output. See: podreduce status {address}"
        raise JobError("NoOutput", message)
