"""One namespace's jobs, their pods and their stores."""

import base64
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from urllib.parse import quote

from podreduce.client.api import Api
from podreduce.client.tunnel import Tunnel
from podreduce.errors import JobError
from podreduce.spec import names
from podreduce.spec.job import JobSpec, parse_spec
from podreduce.spec.status import JobStatus
from podreduce.store import Router, Store

_STORE_PORT = 8333
_STORE_PATIENCE_SECONDS = 60
_LOG_LINES = 5000
_LOG_BYTES = 4 << 20

# Not those that name a file: whoever writes a Secret must not make this machine read or send one.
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
    "PODREDUCE_STORE_POD",
)


@dataclass(frozen=True)
class ClusterJob:
    name: str
    uid: str
    created: datetime
    spec: JobSpec
    status: JobStatus
    annotations: Mapping[str, str]
    deleting: bool

    @classmethod
    def parse(cls, resource: Mapping[str, Any]) -> Self:
        metadata = resource["metadata"]
        return cls(
            name=metadata["name"],
            uid=metadata["uid"],
            created=datetime.fromisoformat(metadata["creationTimestamp"]),
            spec=parse_spec(resource["spec"]),
            status=JobStatus.model_validate(resource.get("status", {})),
            annotations=metadata.get("annotations", {}),
            deleting="deletionTimestamp" in metadata,
        )

    @property
    def scratch(self) -> str:
        return self.spec.scratch_folder(self.uid)

    @property
    def ended(self) -> bool:
        """A failure is not the end while the operator has yet to see a request to resume."""
        asked = self.annotations.get(names.RESUME_ANNOTATION, "")
        resuming = self.status.phase == "Failed" and asked != self.status.checkpoint.resumed
        return self.status.ended and not resuming


class Cluster:
    """Safe to use from several threads."""

    def __init__(self, namespace: str | None = None, context: str | None = None) -> None:
        self._api = Api(context)
        self.namespace = namespace or self._api.namespace
        self._core = f"/api/v1/namespaces/{_segment(self.namespace)}"
        self._jobs = (
            f"/apis/{names.API_VERSION}/namespaces/{_segment(self.namespace)}/{names.PLURAL}"
        )
        self._stores: dict[str, Store] = {}
        self._tunnels: list[Tunnel] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """What is used again afterwards is opened again."""
        with self._lock:
            self._stores.clear()
            while self._tunnels:
                self._tunnels.pop().close()
        self._api.close()

    def jobs(self) -> list[ClusterJob]:
        """Without those that cannot be read; asking for one by name says why."""
        jobs = []
        with self._explained():
            for resource in self._api.get(self._jobs)["items"]:
                with suppress(JobError):
                    jobs.append(ClusterJob.parse(resource))
        return jobs

    def job(self, name: str) -> ClusterJob:
        if job := self.find(name):
            return job
        raise JobError("NotFound", f"There is no job {name} in the namespace {self.namespace}")

    def find(self, name: str) -> ClusterJob | None:
        if not name.strip("."):  # as part of a URL, it would name something else
            return None
        with self._explained(), _unless_absent():
            return ClusterJob.parse(self._api.get(f"{self._jobs}/{_segment(name)}"))
        return None

    def create(self, manifest: Mapping[str, Any], *, dry_run: bool = False) -> ClusterJob:
        options = {"dryRun": "All"} if dry_run else {}
        with self._explained():
            created = self._api.post(self._jobs, manifest, fieldValidation="Strict", **options)
        return ClusterJob.parse(created)

    def patch(self, job: ClusterJob, spec: Mapping[str, Any], **annotations: str) -> ClusterJob:
        # The UID keeps a change off a later job of the same name.
        changes = {"metadata": {"uid": job.uid, "annotations": annotations}, "spec": spec}
        return ClusterJob.parse(self._api.patch(f"{self._jobs}/{job.name}", changes))

    def delete(self, job: ClusterJob) -> None:
        with _unless_absent():
            options = {"preconditions": {"uid": job.uid}}
            self._api.request("DELETE", f"{self._jobs}/{job.name}", options)

    def pods(self, job: ClusterJob) -> list[dict[str, Any]]:
        selector = f"{names.JOB_UID_LABEL}={job.uid}"
        return list(self._api.get(f"{self._core}/pods", labelSelector=selector)["items"])

    def pod_log(self, name: str) -> str:
        """Its end. Empty if the pod has not started or is gone."""
        with _unless_absent():
            return self._api.request(
                "GET",
                f"{self._core}/pods/{_segment(name)}/log",
                container=names.WORKER_CONTAINER,
                tailLines=_LOG_LINES,
                limitBytes=_LOG_BYTES,
            ).decode(errors="replace")
        return ""

    def store(self, job: ClusterJob) -> Store:
        return self.store_of(job.spec.storage.secret_name)

    def store_of(self, secret_name: str) -> Store:
        """The store that a storage Secret describes. With no name, the user's own."""
        with self._lock:
            if secret_name not in self._stores:
                settings = self.storage_settings(secret_name)
                if (pod := settings.get("PODREDUCE_STORE_POD")) and not self._api.in_pod:
                    namespace, _, name = pod.partition("/")
                    tunnel = Tunnel(self._api, _segment(namespace), _segment(name), _STORE_PORT)
                    self._tunnels.append(tunnel)
                    settings["AWS_ENDPOINT_URL_S3"] = tunnel.url
                self._stores[secret_name] = Router(settings, patience=_STORE_PATIENCE_SECONDS)
            return self._stores[secret_name]

    def storage_settings(self, secret_name: str) -> dict[str, str]:
        """With the user's own credentials, unless the Secret holds keys."""
        shared = self._read_secret(secret_name) if secret_name else {}
        if "AWS_ACCESS_KEY_ID" in shared:
            return shared
        return {**os.environ, **shared}

    def _read_secret(self, name: str) -> dict[str, str]:
        with _unless_absent():
            data = self._api.get(f"{self._core}/secrets/{_segment(name)}").get("data", {})
            known = filter(data.get, _SECRET_SETTINGS)
            return {
                key: base64.b64decode(data[key]).decode(errors="replace").strip() for key in known
            }
        raise JobError(
            "NoStorage",
            f"The namespace {self.namespace} has no storage Secret {name}. Use one of the "
            "chart's jobNamespaces (with -n), or name another Secret in storage.secretName.",
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except JobError as error:
            if error.reason != "Http404":  # a kind that the server lacks gets a bare page
                raise
            raise JobError(
                "NotInstalled", "This cluster has no MapReduceJobs: install the podreduce chart"
            ) from None


@contextmanager
def _unless_absent() -> Iterator[None]:
    """Goes on after the block if the object is gone, is another by now, or has not started."""
    try:
        yield
    except JobError as error:
        if error.reason not in ("NotFound", "Conflict", "BadRequest"):
            raise


def _segment(name: str) -> str:
    return quote(name, safe="", errors="replace")
