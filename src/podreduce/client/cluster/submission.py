"""Creating a MapReduceJob, or attaching to the one that the same call created before.

Submitting is idempotent, so that a scheduler can safely repeat it. The job is annotated with a
fingerprint of its spec and its local files. If a job of that name exists with the same fingerprint,
the call attaches to it, and with another one the call is refused. An output on this machine is
redirected to the staging folder, from which `Handle` downloads it.

With `resume`, a failed or suspended job of that name takes this call's spec and is resumed.
"""

import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from podreduce.client.cluster.connection import Cluster, ClusterJob
from podreduce.client.cluster.handle import Handle
from podreduce.client.cluster.rerunning import rerun
from podreduce.client.cluster.resource import generate_name, resource_of
from podreduce.client.cluster.staging import Staging
from podreduce.client.cluster.uploading import OnUpload
from podreduce.client.resuming import Resuming
from podreduce.common.urls import is_remote
from podreduce.errors import JobError
from podreduce.io.outputs.folder import require_free
from podreduce.io.outputs.path_checks import (
    Area,
    named_folders,
    require_apart,
    require_no_overlap,
    require_unread,
)
from podreduce.spec.data import NamedOutput
from podreduce.spec.job import JobSpec, parse_spec
from podreduce.spec.names import GROUP, job_label
from podreduce.spec.paths import resolve
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Router, Store
from podreduce.workdir.upload_cache import upload_cache_folder

_FINGERPRINT = f"{GROUP}/submitted"  # of the spec as it was first given, and of the local files
_AFRESH = Resuming()


def submit(
    spec: JobSpec,
    *,
    name: str | None = None,
    namespace: str | None = None,
    context: str | None = None,
    resuming: Resuming = _AFRESH,
) -> Handle:
    resuming.require_name(name)
    with Cluster(namespace, context) as cluster:
        return Submission(cluster, spec, {"name": name or generate_name("job")}, resuming).send()


class Submission:
    """One request to create a job. Whatever can be checked is checked before any upload."""

    def __init__(
        self,
        cluster: Cluster,
        spec: JobSpec,
        metadata: Mapping[str, Any],
        resuming: Resuming = _AFRESH,
    ) -> None:
        self.attached = False
        self.resumed = False
        self._resuming = resuming
        self._cluster = cluster
        self._name: str = metadata["name"]
        self._secret = spec.storage.secret_name
        self._kept_seconds = spec.ttl_seconds_after_finished
        self._spec = spec = resolve(resuming.applied_to(spec))
        if spec.cache and not is_remote(spec.cache.path):
            raise JobError(
                "InvalidSpec", f"On a cluster, the cache must be s3://, not {spec.cache.path}"
            )
        self._outputs = {
            name: msgspec.convert(each.model_dump(), OutputSpec)
            for name, each in spec.outputs.items()
        }
        self._downloads = {n: each for n, each in self._outputs.items() if not is_remote(each.path)}
        # The plan cannot check these, since it sees only the copies.
        require_no_overlap((given.path for given in spec.inputs), self._downloads.values())
        require_apart(named_folders(self._downloads))
        self._root = self._find_scratch_root()
        self._staging = self._plan_staging()
        self._upload_cache_folder = upload_cache_folder(self._root, cluster.namespace)
        self._fingerprint = self._staging.fingerprint()
        annotations = {**metadata.get("annotations", {}), _FINGERPRINT: self._fingerprint}
        self._resource = resource_of(self._staging.spec, {**metadata, "annotations": annotations})

    def send(
        self,
        on_upload: OnUpload = lambda files: None,
        on_notice: Callable[[str], None] = lambda text: None,
    ) -> Handle:
        job = self._existing(on_notice)
        if job and self._resuming.resume:
            (handle := self._handle_on(job)).await_stop(on_notice)
            job = handle.job
            self.resumed = job.has_stopped
        if job and not self.resumed:
            self._require_same(job)
        for name in sorted(self._downloads, reverse=True):
            there = require_free(Router(), self._outputs, name, job.uid if job else "")
            require_unread(Area(there.folder, there.inner_folders), self._staging.input_files)
        self.attached = job is not None
        handle = self._handle_on(job or self._create(on_upload))
        if self.resumed:
            spec = self._redirected(handle.job.storage.staged or self._staging.folder)
            rerun(handle, spec, self._resuming.keep_finished, on_upload, on_notice)
            handle.resume({}, **{_FINGERPRINT: self._fingerprint})
        return handle

    def _handle_on(self, job: ClusterJob) -> Handle:
        return Handle(self._cluster, job, self._downloads, self._kept_seconds)

    def _find_scratch_root(self) -> str:
        spec = self._spec
        root = spec.storage.scratch_root(spec.output.path)
        if "" in self._downloads and not spec.storage.scratch:
            root = f"s3://{self._bucket()}/_podreduce"
        if not is_remote(root):
            raise JobError(
                "InvalidSpec", f"On a cluster, storage.scratch must be s3://, not {root}"
            )
        return root

    def _plan_staging(self) -> Staging:
        # A folder to itself, so that nobody's cleanup removes files that another job reads.
        own = f"{job_label(self._name)}-{secrets.token_hex(6)}"
        folder = f"{self._root}/staged/{self._cluster.namespace}/{own}"
        return Staging(self._redirected(folder), folder)

    def _redirected(self, folder: str) -> JobSpec:
        """The spec with its local outputs moved to the staging folder."""
        spec = self._spec
        if self._downloads:
            named = {  # an inherited format stays unset, since a step's `write` overrides it
                name: NamedOutput.model_validate(dict(spec.outputs[name]) | {"format": each.format})
                for name, each in spec.named_outputs.items()
            }
            spec = spec.model_copy(update={"named_outputs": named}, deep=True)
            for name in self._downloads:
                output = named[name] if name else spec.output
                output.path = f"{folder}/outputs/{name}" if name else f"{folder}/output"
                output.overwrite, output.overwrite_partitions = False, None
            spec.storage.scratch = self._root
            spec.ttl_seconds_after_finished = None  # until the output is safely here
        return spec

    def _bucket(self) -> str:
        if bucket := self._cluster.bucket_of(self._secret):
            return bucket
        place = f"the Secret {self._secret}" if self._secret else "your environment"
        raise JobError(
            "NoStorage",
            "A local output passes through a bucket, and none is named. Give an s3:// output, or "
            f"set PODREDUCE_BUCKET in {place}.",
        )

    def _existing(self, on_notice: Callable[[str], None]) -> ClusterJob | None:
        while (job := self._cluster.find(self._name)) and job.deleting:
            on_notice(f"Waiting for the earlier {self._name} to be deleted")
            self._cluster.await_deletion(job)
        return job

    def _require_same(self, job: ClusterJob) -> None:
        if job.annotations.get(_FINGERPRINT) == self._fingerprint or self._is_spec_of(job):
            return
        state, advice = "exists", "Choose"
        if job.has_stopped:
            advice = "Continue it with --resume, choose"
        elif self._resuming.resume:
            state = "has succeeded" if job.ended else "is still running"
        raise JobError(
            "JobExists",
            f"The job {job.name} {state} with a different spec, code or input. {advice} another "
            f"name, or delete it: podreduce delete {job.name} -n {self._cluster.namespace}",
        )

    def _is_spec_of(self, job: ClusterJob) -> bool:
        with suppress(JobError):  # it has a field that we do not know, so it is another spec
            return parse_spec(job.spec) == self._staging.spec
        return False

    def _create(self, on_upload: OnUpload) -> ClusterJob:
        if self._staging.is_empty:
            return self._create_once()
        self._create_once(dry_run=True)
        store = self._cluster.store_of(self._secret)
        self._staging.upload(store, self._upload_cache_folder, on_upload)
        try:
            job = self._create_once()
        except JobError:
            # The refused request may be a retry of one that succeeded, but whose answer was lost.
            self._discard_unless_read_by(self._cluster.find(self._name), store)
            raise
        self._discard_unless_read_by(job, store)  # the same call elsewhere may have been quicker
        return job

    def _discard_unless_read_by(self, job: ClusterJob | None, store: Store) -> None:
        if job is None or job.storage.staged != self._staging.folder:
            self._staging.discard(store)

    def _create_once(self, dry_run: bool = False) -> ClusterJob:
        try:
            return self._cluster.create(self._resource, dry_run=dry_run)
        except JobError as error:
            if error.reason != "AlreadyExists":  # a retry gets this if the first answer was lost
                raise
        job = self._cluster.job(self._name)
        self._require_same(job)
        return job
