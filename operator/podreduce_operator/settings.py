"""What the chart tells the operator."""

import os
from typing import Any

from pydantic import Field

from podreduce.scheduler import Defaults
from podreduce.spec.base import Model
from podreduce.spec.pod import PodSettings, Resources
from podreduce.spec.quantity import to_bytes

SETTINGS_VARIABLE = "PODREDUCE_OPERATOR_SETTINGS"

_DEFAULT_MEMORY = "512Mi"


class NamespaceSettings(Model):
    """What the chart can set for each namespace."""

    worker_image: str
    allowed_service_accounts: list[str] = []
    parallelism: int = Field(ge=1)
    resources: Resources = Field(default_factory=Resources)
    pod: PodSettings = Field(default_factory=PodSettings)
    security_context: dict[str, Any] = {}
    """For task pods. Unlike the fields of `pod`, no job can set it."""
    ttl_seconds_after_finished: int | None = None
    has_storage_config_map: bool = False
    """Whether the chart's settings for the store are beside a Secret that it did not make."""


class ChartSettings(NamespaceSettings):
    """The operator's configuration, which the Helm chart passes as JSON in one variable."""

    namespaces: list[str] = Field(min_length=1)
    """Where jobs may run."""
    per_namespace: dict[str, NamespaceSettings] = {}
    namespace: str
    """The operator's own."""
    deployment: str
    service_account: str
    """The operator's own, which no job may use."""
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: list[dict[str, Any]] = []
    worker_service_account: str
    fixes_user: bool = True
    """False on OpenShift, which gives each namespace user IDs of its own."""
    is_autopilot: bool = False
    """Whether the cluster has the API of GKE Autopilot."""
    kubernetes_minor: int = 34
    port: int = 8080
    log_level: str = "INFO"

    def for_namespace(self, namespace: str) -> "ChartSettings":
        return self.model_copy(update=dict(self.per_namespace.get(namespace, {})))

    @classmethod
    def from_environment(cls) -> "ChartSettings":
        return cls.model_validate_json(os.environ[SETTINGS_VARIABLE])

    @property
    def defaults(self) -> Defaults:
        memory = to_bytes(self.resources.limits.get("memory", _DEFAULT_MEMORY))
        return Defaults(
            parallelism=self.parallelism,
            memory=memory,
            image=self.worker_image,
            trusts_waits_for_room=self.kubernetes_minor >= 34,
        )
