"""Continuing a stopped job on a cluster with another call's spec, for `submit --resume`.

The code, inputs, params and the outputs' options travel in `spec.revision`, and the fields that a
job lets anyone edit are simply replaced. The rest is fixed, so a difference there is refused.
"""

from collections.abc import Callable

from podreduce.client.cluster.connection import ClusterJob
from podreduce.client.cluster.handle import Handle
from podreduce.client.cluster.uploading import OnUpload
from podreduce.errors import JobError
from podreduce.spec.job import MUTABLE_FIELDS, JobSpec, parse_spec


def rerun(
    handle: Handle,
    spec: JobSpec,
    keep_finished: bool,
    on_upload: OnUpload,
    on_notice: Callable[[str], None],
) -> None:
    """Has a plan accept `spec` for the job, which is not resumed yet. Raises `JobError` if not."""
    old, new = (_fixed(each, handle.job) for each in (parse_spec(handle.job.spec), spec))
    if differing := [name for name in new if old[name] != new[name]]:
        raise JobError(
            "JobExists",
            f"The job {handle.name} cannot be resumed with another {' or '.join(differing)}"
            f"{', which --env and --secret also set' if 'pod' in differing else ''}. Undo "
            "that change, choose another name, or delete the job: "
            f"podreduce delete {handle.name} -n {handle.store.namespace}",
        )
    revision, fields = handle.stage(spec, on_upload).as_revision(keep_finished), spec.to_fields()
    edits = {name: fields.get(name) for name in MUTABLE_FIELDS if name != "suspend"}
    on_notice("Checking the code and the inputs in a plan pod")
    on_notice(handle.propose(revision, edits, on_notice))


def _fixed(spec: JobSpec, job: ClusterJob) -> dict[str, object]:
    return {
        "output": spec.output.path,
        "set of named outputs": {name: each.path for name, each in spec.named_outputs.items()},
        "storage.scratch": spec.scratch_folder(job.uid),
        "storage.secretName": spec.storage.secret_name,
        "pod": spec.pod,
        "queue": spec.queue,
        "backupTasks": spec.backup_tasks,
        "image": job.status.checkpoint.manifest and spec.image,  # the plan has fixed it
    }
