"""One namespace's jobs, their pods and their stores."""

import base64
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from podreduce.client.cluster.api import KubeClient, path_in
from podreduce.client.cluster.tunnel import Tunnel
from podreduce.common.messages import encodable
from podreduce.common.urls import with_s3_scheme
from podreduce.errors import JobError
from podreduce.scheduler.kube.api import pods_of_job
from podreduce.spec import names
from podreduce.spec.data import Storage
from podreduce.spec.status import JobStatus, read_status
from podreduce.storage import Router, Store
from podreduce.storage.network import network_settings

_STORE_PORT = 8333
_DELETION_SECONDS = 900
_WATCH_SECONDS, _POLL_SECONDS = 10, 0.2
LOG_LINES = 5000
_LOG_BYTES = 4 << 20

# Settings that name a file are left out: a Secret's author must not choose what is read here.
_SECRET_SETTINGS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "PODREDUCE_BUCKET",
    "PODREDUCE_CA_PEM",
    "PODREDUCE_KMS_KEY_ID",
    "PODREDUCE_PUBLIC_BUCKETS",
    "PODREDUCE_REQUESTER_PAYS",
    "PODREDUCE_STORE_POD",
)


@dataclass(frozen=True)
class ClusterJob:
    """A MapReduceJob resource, as it was read from the API server."""

    name: str
    uid: str
    created: datetime
    spec: Mapping[str, Any]  # unparsed, since it may have fields of a later release
    status: JobStatus
    annotations: Mapping[str, str]
    deleting: datetime | None  # when its deletion was requested
    version: str = ""  # its resourceVersion

    @classmethod
    def parse(cls, resource: Mapping[str, Any]) -> Self:
        metadata = resource["metadata"]
        deleted = metadata.get("deletionTimestamp")
        return cls(
            name=metadata["name"],
            uid=metadata["uid"],
            created=datetime.fromisoformat(metadata["creationTimestamp"]),
            spec=resource["spec"],
            status=read_status(resource.get("status", {})),
            annotations=metadata.get("annotations", {}),
            deleting=datetime.fromisoformat(deleted) if deleted else None,
            version=metadata.get("resourceVersion", ""),
        )

    @property
    def output(self) -> str:
        return with_s3_scheme(self.spec["output"]["path"]).rstrip("/")

    @property
    def named_outputs(self) -> dict[str, str]:
        named = self.spec.get("namedOutputs", {})
        return {name: with_s3_scheme(each["path"]).rstrip("/") for name, each in named.items()}

    @property
    def storage(self) -> Storage:
        return Storage.model_validate(self.spec.get("storage", {}), extra="ignore")

    @property
    def scratch(self) -> str:
        return f"{self.storage.scratch_root(self.output)}/{self.uid}"

    @property
    def ended(self) -> bool:
        """Whether the job has ended. A failed job with a pending request to resume has not."""
        asked = self.annotations.get(names.RESUME_ANNOTATION, "")
        resuming = self.status.phase == "Failed" and asked != self.status.checkpoint.resumed
        return self.status.ended and not resuming

    @property
    def is_stopping(self) -> bool:
        """Whether the job is being suspended, or has stopped and a plan checks its revision."""
        is_active = self.status.phase not in (None, "Suspended", "Failed", "Succeeded")
        return is_active and bool(self.spec.get("suspend") or self.status.checkpoint.revising)

    @property
    def has_stopped(self) -> bool:
        """Whether the job has failed or is suspended, and nobody has asked to resume it."""
        if self.status.phase == "Suspended":
            return bool(self.spec.get("suspend"))
        return self.ended and self.status.phase == "Failed"


class Cluster:
    """A thread-safe connection to one namespace: its jobs, their pods and their stores."""

    def __init__(
        self,
        namespace: str | None = None,
        context: str | None = None,
        store_retry_timeout: float = 60,
    ) -> None:
        self._store_retry_timeout = store_retry_timeout
        self._api = KubeClient(context)
        self.namespace = namespace or self._api.namespace
        self.context = context
        self._stores: dict[str, Store] = {}
        self._tunnels: list[Tunnel] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections and tunnels. They are opened again if they are needed later."""
        with self._lock:
            self._stores.clear()
            while self._tunnels:
                self._tunnels.pop().close()
        self._api.close()

    def jobs(self) -> list[ClusterJob]:
        with self._explaining_missing_crd():
            listed = self._api.json("GET", self._jobs_path())
        return list(map(ClusterJob.parse, listed["items"]))

    def job(self, name: str) -> ClusterJob:
        if job := self.find(name):
            return job
        raise JobError("NotFound", f"There is no job {name} in the namespace {self.namespace}")

    def find(self, name: str) -> ClusterJob | None:
        if not name.strip("."):  # as part of a URL, it would name something else
            return None
        with self._explaining_missing_crd(), _ignoring_absence():
            return ClusterJob.parse(self._api.json("GET", self._jobs_path(encodable(name))))
        return None

    def watch(self, job: ClusterJob, seconds: int) -> Iterator[ClusterJob]:
        """Yields the job each time that it changes, for `seconds` or until the first fault."""
        for event in self._api.watch(
            self._jobs_path(),
            fieldSelector=f"metadata.name={job.name}",
            resourceVersion=job.version,
            timeoutSeconds=seconds,
        ):
            if event.get("type") != "MODIFIED":  # it was deleted, or its version is too old
                return
            yield ClusterJob.parse(event["object"])

    def create(self, resource: Mapping[str, Any], *, dry_run: bool = False) -> ClusterJob:
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        with self._explaining_missing_crd():
            created = self._api.json("POST", self._jobs_path(), dict(resource), **query)
        return ClusterJob.parse(created)

    def patch(self, job: ClusterJob, spec: Mapping[str, Any], **annotations: str) -> ClusterJob:
        # With the UID, the patch cannot apply to a later job of the same name.
        changes = {"metadata": {"uid": job.uid, "annotations": annotations}, "spec": spec}
        return ClusterJob.parse(self._api.json("PATCH", self._jobs_path(job.name), changes))

    def delete(self, job: ClusterJob) -> None:
        with _ignoring_absence():
            self._api.json("DELETE", self._jobs_path(job.name), {"preconditions": {"uid": job.uid}})

    def await_deletion(self, job: ClusterJob) -> ClusterJob:
        """Waits until a deleted job has been cleaned up and is gone. Returns it as last seen."""
        give_up = time.monotonic() + _DELETION_SECONDS
        while (latest := self.find(job.name)) and latest.uid == job.uid:
            if time.monotonic() > give_up:
                raise JobError(
                    "JobExists",
                    f"The job {job.name} is still being deleted. Is the operator running?",
                )
            job = [latest, *self.watch(latest, _WATCH_SECONDS)][-1]
            time.sleep(_POLL_SECONDS)
        return job

    def may(self, verb: str, resource: str, group: str = "", name: str = "") -> bool:
        """Whether the user may do that in this namespace. `resource` may be like `pods/log`."""
        resource, _, part = resource.partition("/")
        attributes = {"namespace": self.namespace, "verb": verb, "group": group, "name": name}
        review = {
            "spec": {"resourceAttributes": attributes | {"resource": resource, "subresource": part}}
        }
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        answer = self._api.json("POST", path, review)
        return bool(answer["status"]["allowed"])

    def pods(self, job: ClusterJob) -> list[dict[str, Any]]:
        path = path_in(self.namespace, "pods")
        return list(self._api.json("GET", path, labelSelector=pods_of_job(job.uid))["items"])

    def pod_log(self, name: str) -> str:
        """The end of a pod's log. It is empty if the pod has not started or is gone."""
        with _ignoring_absence():
            return self._api.call(
                "GET",
                path_in(self.namespace, "pods", name, "log"),
                container=names.WORKER_CONTAINER,
                tailLines=LOG_LINES,
                limitBytes=_LOG_BYTES,
            ).decode(errors="replace")
        return ""

    def store(self, job: ClusterJob) -> Store:
        return self.store_of(job.storage.secret_name)

    def store_of(self, secret_name: str) -> Store:
        """The store that a storage Secret describes. With no name, the user's own."""
        with self._lock:
            if secret_name not in self._stores:
                shared = self._read_secret(secret_name) if secret_name else {}
                # Without keys, the Secret says only where S3 is. It has no say in how the user
                # signs in, or it could have the user's token sent to a server of its choice.
                has_keys = "AWS_ACCESS_KEY_ID" in shared
                settings = {**(network_settings(os.environ) if has_keys else os.environ), **shared}
                if any(name.startswith("AWS_ENDPOINT_URL") for name in shared):
                    settings["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"] = "false"
                if (pod := settings.get("PODREDUCE_STORE_POD")) and not self._api.in_pod:
                    namespace, _, name = pod.partition("/")
                    tunnel = Tunnel(self._api, namespace, name, _STORE_PORT)
                    self._tunnels.append(tunnel)
                    settings["AWS_ENDPOINT_URL_S3"] = tunnel.url
                self._stores[secret_name] = Router(
                    settings,
                    identity=None if has_keys else os.environ,
                    remote_only=True,
                    retry_timeout=self._store_retry_timeout,
                )
            return self._stores[secret_name]

    def bucket_of(self, secret_name: str) -> str | None:
        """The bucket to which `submit` uploads local files."""
        shared = self._read_secret(secret_name) if secret_name else {}
        return shared.get("PODREDUCE_BUCKET") or os.environ.get("PODREDUCE_BUCKET")

    def _read_secret(self, name: str) -> dict[str, str]:
        """Beside a Secret that a team has made, the chart keeps its settings in a ConfigMap."""
        with _ignoring_absence():
            secret = self._api.json("GET", path_in(self.namespace, "secrets", name))
            settings = {
                key: base64.b64decode(value).decode(errors="replace")
                for key, value in secret.get("data", {}).items()
            }
            maker = secret.get("metadata", {}).get("labels", {}).get("app.kubernetes.io/name")
            if name == names.STORAGE_SECRET and maker != "podreduce":
                with _ignoring_absence():
                    defaults = self._api.json("GET", path_in(self.namespace, "configmaps", name))
                    settings = defaults.get("data", {}) | settings
            return {key: settings[key].strip() for key in filter(settings.get, _SECRET_SETTINGS)}
        raise JobError(
            "NoStorage",
            f"The namespace {self.namespace} has no storage Secret {name}. Use one of the "
            "chart's jobNamespaces (with -n), or name another Secret in storage.secretName.",
        )

    def _jobs_path(self, *name: str) -> str:
        return path_in(self.namespace, names.PLURAL, *name, api=f"/apis/{names.API_VERSION}")

    @contextmanager
    def _explaining_missing_crd(self) -> Iterator[None]:
        try:
            yield
        except JobError as error:
            if error.reason != "Http404":  # without the CRD, the server sends a plain 404 page
                raise
            raise JobError(
                "NotInstalled", "This cluster has no MapReduceJobs: install the podreduce chart"
            ) from None


@contextmanager
def _ignoring_absence() -> Iterator[None]:
    """Suppresses the error for an object that is gone, was replaced, or has not started."""
    try:
        yield
    except JobError as error:
        if error.reason not in ("NotFound", "Conflict", "BadRequest"):
            raise
