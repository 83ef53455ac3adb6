"""One MapReduceJob as the API server last showed it, and the writes that are made to it."""

import logging
from functools import cached_property

from pydantic import ValidationError

from podreduce.scheduler.kube.api import Body, seconds_of, version_of
from podreduce.spec import names
from podreduce.spec.status import JobStatus, NewerCheckpoint
from podreduce_operator.api import Api, jobs_path


class JobResource:
    """One version of a MapReduceJob.

    Each write succeeds only if the job is still at this version, and returns the new one.
    """

    def __init__(self, body: Body) -> None:
        metadata = body["metadata"]
        self.name: str = metadata["name"]
        self.namespace: str = metadata["namespace"]
        self.uid: str = metadata["uid"]
        self.generation: int = metadata["generation"]
        self.version = version_of(body)
        self.finalizers: list[str] = metadata.get("finalizers", [])
        self.deleted_at = seconds_of(metadata.get("deletionTimestamp"))
        self.resume_token: str = metadata.get("annotations", {}).get(names.RESUME_ANNOTATION, "")
        self.spec_fields: Body = body["spec"]
        self.path = f"{jobs_path(self.namespace)}/{self.name}"
        self._status_fields: Body = body.get("status", {})

    @cached_property
    def status(self) -> JobStatus | None:
        """None if this version of podreduce cannot read the status."""
        try:
            return JobStatus.model_validate(self._status_fields)
        except (NewerCheckpoint, ValidationError):
            return None

    @property
    def has_finalizer(self) -> bool:
        return names.FINALIZER in self.finalizers

    @property
    def log(self) -> logging.LoggerAdapter[logging.Logger]:
        fields = {"namespace": self.namespace, "job": self.name}
        return logging.LoggerAdapter(logging.getLogger("podreduce"), fields)

    async def add_finalizer(self, api: Api) -> "JobResource":
        return await self._with_finalizers(api, [*self.finalizers, names.FINALIZER])

    async def remove_finalizer(self, api: Api) -> "JobResource":
        others = [finalizer for finalizer in self.finalizers if finalizer != names.FINALIZER]
        return await self._with_finalizers(api, others)

    async def store(self, api: Api, status: JobStatus) -> "JobResource":
        patch: list[Body] = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": str(self.version)},
            {"op": "add", "path": "/status", "value": status.to_fields()},
        ]
        return JobResource(await api.patch(f"{self.path}/status", patch))

    async def delete(self, api: Api) -> None:
        await api.delete(self.path, uid=self.uid, resourceVersion=str(self.version))

    async def _with_finalizers(self, api: Api, finalizers: list[str]) -> "JobResource":
        metadata = {"resourceVersion": str(self.version), "finalizers": finalizers}
        return JobResource(await api.patch(self.path, {"metadata": metadata}))
