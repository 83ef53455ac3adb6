"""Following, resuming and cancelling one job on a cluster.

A job is followed by polling its resource, which survives outages of the API server. Between two
polls a short watch shows each change at once. The result is then read from the store, since the
status has room for only a part.
"""

import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import structs

from podreduce.client.cluster.api import Unreachable
from podreduce.client.cluster.connection import Cluster, ClusterJob
from podreduce.client.cluster.staging import Staging
from podreduce.client.cluster.stores import ClusterStore
from podreduce.client.cluster.uploading import OnUpload
from podreduce.errors import JobError, JobFailed
from podreduce.io.outputs.download import copy_outputs
from podreduce.io.outputs.result import Result
from podreduce.io.outputs.success import (
    holds_output_of,
    output_gone,
    own_summary,
    read_result,
    result_of,
)
from podreduce.spec.job import STAND_IN, JobSpec, parse_spec
from podreduce.spec.names import RESUME_ANNOTATION
from podreduce.spec.options import merge_patch
from podreduce.spec.revision import Revision
from podreduce.spec.status import JobStatus
from podreduce.spec.task_spec import OutputSpec
from podreduce.storage import Router, StoreError
from podreduce.workdir.commits import summary_of_job
from podreduce.workdir.layout import Scratch
from podreduce.workdir.upload_cache import upload_cache_folder

_RETRY_TIMEOUT = 600
_UNANSWERED_SECONDS = 15
_QUICKEST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.2, 2
_WATCH_SECONDS = 2
_KEPT_AFTER_DOWNLOAD_SECONDS = 24 * 3600


def _ignore(_: object) -> None:
    pass


class Handle:
    """The client's handle on one job on a cluster.

    `downloads` has the outputs to copy to this machine, by name. The main output's name is "".
    """

    def __init__(
        self,
        cluster: Cluster,
        job: ClusterJob,
        downloads: Mapping[str, OutputSpec] = {},
        kept_seconds: int | None = None,
    ) -> None:
        self.name = job.name
        self.job = job  # as last seen
        self.downloads = downloads
        self.cluster = cluster
        self._kept_seconds = _KEPT_AFTER_DOWNLOAD_SECONDS if kept_seconds is None else kept_seconds

    @property
    def store(self) -> ClusterStore:
        cluster = self.cluster
        return ClusterStore(cluster.namespace, cluster.context, self.job.storage.secret_name)

    def wait(
        self,
        timeout: float | None = None,
        on_status: Callable[[JobStatus], None] = _ignore,
        on_notice: Callable[[str], None] = _ignore,
    ) -> Result:
        with self.cluster:
            self.follow(timeout, on_status, on_notice)
            return self.result()

    def cancel(self) -> None:
        """Delete the job, with its pods and its working data."""
        with self.cluster:
            self.cluster.delete(self.job)

    def resume(self, changes: Mapping[str, Any], **annotations: str) -> None:
        """Resumes a failed or suspended job, with these changes to its spec."""
        annotations[RESUME_ANNOTATION] = secrets.token_hex(8)
        self.job = self.cluster.patch(self.job, {**changes, "suspend": False}, **annotations)

    def revise(self, revision: Revision, on_notice: Callable[[str], None] = _ignore) -> str:
        """Gives a failed or suspended job new code, and returns a message on what work is kept.

        Raises `JobError` if the plan refuses the code. Either way, the job is not resumed yet.
        """
        if not self.job.has_stopped:
            raise JobError(
                "WrongCall",
                f"Only a failed or suspended job takes new code, and {self.name} is running",
            )
        spec = parse_spec(
            STAND_IN | {"code": revision.code.to_fields(), "pod": self.job.spec.get("pod", {})}
        )
        staged = self.stage(spec).code
        revision = revision.model_copy(update={"code": staged, "token": secrets.token_hex(6)})
        return self.propose(revision, {}, on_notice)

    def stage(self, spec: JobSpec, on_upload: OnUpload = _ignore) -> JobSpec:
        """Uploads a revision's local files to the job's working folder, and names the copies."""
        folder = f"{Scratch(self.job.scratch).revisions}/{secrets.token_hex(6)}"
        staging = Staging(spec, folder, is_in_scratch=True)
        if not staging.is_empty:
            root = self.job.storage.scratch_root(self.job.output)
            cache = upload_cache_folder(root, self.cluster.namespace)
            staging.upload(self.cluster.store(self.job), cache, on_upload)
        return staging.spec

    def propose(
        self, revision: Revision, fields: Mapping[str, Any], on_notice: Callable[[str], None]
    ) -> str:
        """Like `revise`, once staged. `fields` replace the spec's, and None removes one."""
        fields = {**fields, "revision": revision.to_fields()}
        present = {name: value for name, value in self.job.spec.items() if name in fields}
        self.job = self.cluster.patch(self.job, merge_patch(present, fields))
        stored = self.job.spec.get("revision")
        if not stored or (revision.rerun and "rerun" not in stored):
            raise JobError(
                "WrongCall", "This cluster's podreduce cannot take new code; upgrade the chart"
            )
        # The digest follows the order of keys, which the API server has changed.
        awaited = Revision.model_validate(stored, extra="ignore").id
        while not ((verdict := self.job.status.revision) and verdict.id == awaited):
            if self.job.deleting or self.job.status.phase == "Succeeded":
                raise JobError("WrongCall", f"The job {self.name} ended before it took the code")
            if self.job.spec.get("revision", {}).get("token") != revision.token:
                raise JobError("WrongCall", f"Another call is giving {self.name} new code")
            self._poll(on_notice)
        return verdict.taken()

    def await_stop(self, on_notice: Callable[[str], None]) -> None:
        """Waits for a job that is about to be failed or suspended, whatever its phase says now."""
        while self.job.is_stopping and not self.job.deleting:
            self._poll(on_notice)

    def _poll(self, on_notice: Callable[[str], None]) -> None:
        time.sleep(_QUICKEST_POLL_SECONDS)
        self._refresh(None, on_notice)

    def follow(
        self,
        timeout: float | None = None,
        on_status: Callable[[JobStatus], None] = _ignore,
        on_notice: Callable[[str], None] = _ignore,
    ) -> None:
        """Follows the job until it ends. Raises `JobFailed` unless it succeeds."""
        started = time.monotonic()
        unanswered = False
        while not self.job.ended:
            waited = time.monotonic() - started
            if not self.job.status.ended:
                on_status(self.job.status)
            if self.job.status.phase is None and waited > _UNANSWERED_SECONDS and not unanswered:
                unanswered = True
                on_notice(
                    f"No operator has taken the job yet. Is one running, with "
                    f"{self.cluster.namespace} among its jobNamespaces?"
                )
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"The job {self.name} has not ended within {timeout:g} s")
            next_poll = time.monotonic() + min(
                _QUICKEST_POLL_SECONDS + waited / 60, _SLOWEST_POLL_SECONDS
            )
            if timeout is None or waited + _WATCH_SECONDS < timeout:
                self._watch(on_status)
            if not self.job.ended:
                time.sleep(max(0, next_poll - time.monotonic()))
                self._refresh(None if timeout is None else started + timeout, on_notice)
        status = self.job.status
        on_status(status)
        if status.phase == "Failed":
            raise JobFailed(status.reason, status.message, status.counters)

    def _watch(self, on_status: Callable[[JobStatus], None]) -> None:
        for job in self.cluster.watch(self.job, _WATCH_SECONDS):
            self.job = job
            if job.ended:
                return
            if not job.status.ended:
                on_status(job.status)

    def result(self) -> Result:
        """The result of a job that has succeeded. Local outputs are downloaded first."""
        job, here, local = self.job, Router(), self.downloads
        is_here = all(holds_output_of(here, output.path, job.uid) for output in local.values())
        if is_here and "" in local and (own := own_summary(here, local[""].path, job.uid)):
            return result_of(own, local[""].path)
        store = self.cluster.store(job)
        summary = summary_of_job(store, job.output, job.uid, job.scratch)
        if not summary and holds_output_of(store, job.output, job.uid):
            # The job has been deleted, and the table's `_SUCCESS` is from another job by now.
            parts = read_result(store, job.output).parts
            return Result(
                job.output, parts, job.status.counters, [], job.status.warnings, uid=job.uid
            )
        if not summary:
            raise output_gone(self.name, job.output)
        if not is_here:
            downloaded = copy_outputs(store, {"": job.output, **job.named_outputs}, local)
            if "" in local:
                summary = structs.replace(
                    downloaded, skipped=summary.skipped, warnings=summary.warnings
                )
            # The outputs are safely here, so the job may now expire, and their copies with it.
            with suppress(JobError, StoreError):
                self.cluster.patch(job, {"ttlSecondsAfterFinished": self._kept_seconds})
        result = result_of(summary, local[""].path if "" in local else job.output)
        named = {name: output.path for name, output in local.items() if name}
        return replace(result, outputs=result.outputs | named)

    def _refresh(self, deadline: float | None, on_notice: Callable[[str], None]) -> None:
        give_up = time.monotonic() + _RETRY_TIMEOUT
        lost = False
        while True:
            try:
                latest = self.cluster.find(self.name)
                break
            except JobError as error:
                raise Unreachable(f"Lost contact with the job {self.name}: {error}") from None
            except Unreachable as error:
                if time.monotonic() >= give_up:
                    raise
                if deadline is not None and time.monotonic() >= deadline:
                    return
                if not lost:
                    on_notice(f"{error}. The job keeps running; still trying.")
                lost = True
        self.job = latest if latest and latest.uid == self.job.uid else self._after_deletion()

    def _after_deletion(self) -> ClusterJob:
        """A short TTL can delete a job between two polls. Its output then shows how it ended."""
        try:
            store = self.cluster.store(self.job)
            succeeded = holds_output_of(store, self.job.output, self.job.uid)
        except JobError as error:
            raise Unreachable(
                f"The job {self.name} is gone, and its outcome is unknown: {error}"
            ) from None
        if not succeeded:
            raise JobFailed("Deleted", "The job was deleted, and left no output")
        return replace(self.job, status=JobStatus(phase="Succeeded"))
