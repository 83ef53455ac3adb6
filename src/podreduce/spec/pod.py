"""The pod settings that a job may choose. Whatever is not listed here cannot be asked for."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from podreduce.spec.base import (
    Model,
    PodFragment,
    Quantity,
    exactly_one_rule,
    require_exactly_one,
    rules,
)

_VOLUME_SOURCES = ("configMap", "secret", "emptyDir", "persistentVolumeClaim")


class Volume(Model):
    model_config = ConfigDict(json_schema_extra=rules(exactly_one_rule(*_VOLUME_SOURCES)))

    name: str
    """What `volumeMounts` calls it."""
    config_map: PodFragment | None = None
    """As in a pod."""
    secret: PodFragment | None = None
    """As in a pod."""
    empty_dir: PodFragment | None = None
    """As in a pod."""
    persistent_volume_claim: PodFragment | None = None
    """As in a pod."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        require_exactly_one(self, *_VOLUME_SOURCES)
        return self


class VolumeMount(Model):
    name: str
    """The volume."""
    mount_path: str
    """Where tasks find it."""
    sub_path: str | None = None
    """A path inside the volume to mount in place of its root."""
    read_only: bool = False
    """Mount it read-only."""


class PodSettings(Model):
    labels: dict[str, str] = {}
    """Added to each pod. Those under `podreduce.io/` are the operator's."""
    annotations: dict[str, str] = {}
    """Added to each pod."""
    env: list[PodFragment] = []
    """As in a container."""
    env_from: list[PodFragment] = []
    """As in a container."""
    node_selector: dict[str, str] = {}
    """As in a pod."""
    affinity: PodFragment | None = None
    """As in a pod."""
    tolerations: list[PodFragment] = []
    """As in a pod."""
    priority_class_name: str | None = None
    """As in a pod."""
    image_pull_secrets: list[PodFragment] = []
    """As in a pod."""
    volumes: list[Volume] = Field(default=[], max_length=64)
    """ConfigMaps, Secrets, empty folders and claims. No other kind of volume is allowed."""
    volume_mounts: list[VolumeMount] = []
    """Where the volumes appear."""
    service_account_name: str | None = None
    """One of the accounts that the chart's values allow. No API token is mounted."""


class Resources(Model):
    requests: dict[str, Quantity] = {}
    """As in a container, over the chart's defaults."""
    limits: dict[str, Quantity] = {}
    """As in a container, over the chart's defaults. Sort buffers follow the memory limit."""


class TaskSettings(Model):
    resources: Resources = Field(default_factory=Resources)
    """Container resources."""
