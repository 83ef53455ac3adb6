"""`podreduce submit`."""

import json
import os
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from podreduce.cli import flags
from podreduce.cli.flags import JobFlags, with_job_flags
from podreduce.cli.outcome import follow
from podreduce.cli.request import Request, read_request
from podreduce.client.display import wording
from podreduce.client.display.terminal import say, show
from podreduce.client.resuming import Resuming
from podreduce.client.views import units
from podreduce.client.views.advice import cluster_address
from podreduce.spec.options import merged
from podreduce.storage import Entry

if TYPE_CHECKING:
    from podreduce.client.cluster.connection import ClusterJob


@with_job_flags
def submit(
    job: JobFlags,
    name: Annotated[
        str | None,
        Option(metavar="NAME", help="The job's name. Repeating a submit attaches to its job."),
    ] = None,
    resume: flags.Resume = False,
    keep_finished: flags.KeepFinished = False,
    namespace: flags.Namespace = None,
    context: flags.KubeContext = None,
    wait: flags.Wait = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the job's YAML.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Run a job on the cluster.

    Local code and inputs are uploaded. With a local output, it waits and downloads.
    """
    from podreduce.client.cluster.connection import Cluster
    from podreduce.client.cluster.resource import as_yaml, resource_of, self_contained
    from podreduce.client.cluster.submission import Submission

    with read_request(job) as request:
        resuming = Resuming(resume, keep_finished)
        resuming.require_name(name or request.metadata.get("name"))
        metadata = _metadata(request, name, namespace)
        if dry_run:
            resource = resource_of(self_contained(resuming.applied_to(request.spec)), metadata)
            return show(json.dumps(resource) if as_json else as_yaml(resource).removesuffix("\n"))
        with Cluster(metadata.get("namespace"), context) as cluster:
            submission = Submission(cluster, request.spec, metadata, resuming)
            handle = submission.send(on_upload=_announce_upload, on_notice=say)
            # Without -n, later commands would take a local folder of the job's name for the job.
            is_named = "namespace" in metadata or os.path.exists(handle.name)
            address = cluster_address(handle.name, cluster.namespace if is_named else None, context)
            if submission.resumed:
                say(f"Resumed the job {handle.name}")
            elif submission.attached:
                say(_attachment(handle.job))
            else:
                say(f"Created the job {handle.name}")
            if not as_json:
                show(handle.name)
            if wait or handle.downloads:
                return follow(handle, address, as_json)
    if as_json:
        show(wording.as_json(handle.name, handle.job.output, handle.job.status))
    if handle.job.ended:
        say(f"  See how it went: podreduce status {address}")
    else:
        say(f"  Follow it: podreduce status {address} --watch")
    return None


def _attachment(job: "ClusterJob") -> str:
    if not job.ended:
        return f"Attached to the job {job.name}"
    when = f" on {units.moment(end)}" if (end := job.status.completion_time) else ""
    advice = "Add --resume, choose" if job.has_stopped else "To run it again, choose"
    return (
        f"Attached to the job {job.name}, which had already {str(job.status.phase).lower()}{when}. "
        f"Nothing ran now. {advice} another --name or delete the job."
    )


def _metadata(request: Request, name: str | None, namespace: str | None) -> dict[str, Any]:
    from podreduce.client.cluster.resource import generate_name, require_job_name

    given = merged(request.metadata, {"name": name, "namespace": namespace})
    kept: dict[str, Any] = {
        k: given[k] for k in ("name", "namespace", "labels", "annotations") if k in given
    }
    metadata = {"name": generate_name(str(given.get("generateName") or request.title)), **kept}
    require_job_name(metadata["name"])
    return metadata


def _announce_upload(files: list[Entry]) -> None:
    total = units.size(sum(file.size for file in files))
    say(f"Uploading {units.counted(len(files), 'file')}, {total}")
