"""The commands that set a job going: run, submit and resume.

What only a cluster needs is imported where it is used, so that `run` starts quickly.
"""

import json
import os
from typing import Annotated, Any

from typer import Argument, Option

from podreduce.cli import flags, wording
from podreduce.cli.flags import JobFlags, with_job_flags
from podreduce.cli.outcome import cluster_address, fail, follow, path_address, succeed
from podreduce.cli.progress import showing_progress
from podreduce.cli.request import Request, limit_fields, merged, read_request
from podreduce.cli.terminal import say, show
from podreduce.errors import JobError, JobFailed
from podreduce.spec.job import parse_spec
from podreduce.store import Entry


@with_job_flags
def run(job: JobFlags, as_json: flags.Json = False) -> None:
    """Run a job on this machine."""
    from podreduce import local

    with read_request(job) as request:
        name, output = str(request.metadata.get("name") or request.title), request.spec.output.path
        try:
            with showing_progress(name) as progress:
                result = local.run(
                    request.spec, name, on_status=progress.update, on_log=progress.log
                )
        except JobFailed as failure:
            steps = wording.next_steps(progress.status, path_address(output), resumable=False)
            fail(name, output, progress.status, failure, steps, as_json)
    succeed(name, progress.status, result, as_json)


@with_job_flags
def submit(
    job: JobFlags,
    name: Annotated[
        str | None,
        Option(metavar="NAME", help="The same name and spec again attaches to that job."),
    ] = None,
    namespace: flags.Namespace = None,
    context: flags.Context = None,
    wait: flags.Wait = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the manifest.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Run a job on the cluster.

    Local code and inputs are uploaded. With a local output, it waits and downloads.
    """
    from podreduce.client import Cluster, Submission
    from podreduce.client.manifest import as_yaml, manifest_of, self_contained

    with read_request(job) as request:
        metadata = _metadata(request, name, namespace)
        if dry_run:
            manifest = manifest_of(self_contained(request.spec), metadata)
            return show(json.dumps(manifest) if as_json else as_yaml(manifest).removesuffix("\n"))
        with Cluster(metadata.get("namespace"), context) as cluster:
            submission = Submission(cluster, request.spec, metadata)
            handle = submission.send(on_upload=_announce_upload, on_notice=say)
            # Without -n, output here under the job's name would be taken for the job.
            is_named = "namespace" in metadata or os.path.exists(handle.name)
            address = cluster_address(handle.name, cluster.namespace if is_named else None, context)
            say(f"{'Attached to' if submission.attached else 'Created'} the job {handle.name}")
            if not as_json:
                show(handle.name)
            if wait or handle.download:
                return follow(handle, address, as_json)
    if as_json:
        show(wording.as_json(handle.name, handle.job.spec.output.path, handle.job.status))
    say(f"  Follow it: podreduce status {address} --watch")
    return None


def resume(
    name: Annotated[str, Argument(metavar="NAME", help="A job on the cluster.")],
    parallelism: flags.Parallelism = None,
    memory: flags.Memory = None,
    max_attempts: flags.MaxAttempts = None,
    skip_bad_records: flags.SkipBadRecords = None,
    namespace: flags.Namespace = None,
    context: flags.Context = None,
    wait: flags.Wait = False,
    as_json: flags.Json = False,
) -> None:
    """Let a failed or suspended job go on from its checkpoint.

    Finished tasks are kept.
    """
    from podreduce.client import Cluster, Handle

    changes = limit_fields(parallelism, memory, max_attempts, skip_bad_records)
    address = cluster_address(name, namespace, context)
    with Cluster(namespace, context) as cluster:
        handle = Handle(cluster, cluster.job(name))
        if handle.job.deleting:
            raise JobError("WrongCall", f"The job {name} is being deleted")
        if handle.job.status.phase == "Succeeded":
            say(f"The job {name} has already succeeded")
        else:
            parse_spec(merged(handle.job.spec.to_manifest(), changes))
            handle.resume(changes)
            say(f"Resumed the job {name}")
        if wait:
            follow(handle, address, as_json)
        elif as_json:
            show(wording.as_json(name, handle.job.spec.output.path, handle.job.status))


def _metadata(request: Request, name: str | None, namespace: str | None) -> dict[str, Any]:
    from podreduce.client.manifest import made_up_name, require_job_name

    given = merged(request.metadata, {"name": name, "namespace": namespace})
    kept: dict[str, Any] = {
        k: given[k] for k in ("name", "namespace", "labels", "annotations") if k in given
    }
    metadata = {"name": made_up_name(str(given.get("generateName") or request.title)), **kept}
    require_job_name(metadata["name"])
    return metadata


def _announce_upload(files: list[Entry]) -> None:
    total = wording.size(sum(file.size for file in files))
    say(f"Uploading {wording.counted(len(files), 'file')}, {total}")
