"""The pod settings that a job may choose. Whatever is not listed here cannot be asked for."""

import re
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, WithJsonSchema, model_validator

from podreduce.spec.base import (
    FRACTION_SCHEMA,
    QUANTITY_SCHEMA,
    Model,
    Quantity,
    Size,
    as_in_a_pod,
    exactly_one_rule,
    require_exactly_one,
    rules,
    size_schema,
)
from podreduce.spec.limits import LEAST_MEMORY, MAX_PARALLELISM
from podreduce.spec.quantity import parse_quantity, to_bytes
from podreduce.spec.task_spec import MountKind

_REFERENCE = re.compile(r"\$\$|\$\(([^)]+)\)")
_OF_THE_STORE = re.compile("AWS_(?!(DEFAULT_)?REGION)|PODREDUCE_")
GPU = "nvidia.com/gpu"

_VOLUME_SOURCES = ("configMap", "secret", "emptyDir", "persistentVolumeClaim")

Fragment = dict[str, Any]
Toleration = Annotated[Fragment, as_in_a_pod("V1Toleration")]


class Volume(Model):
    """A volume for the job's pods, of one of the four kinds that are allowed."""

    model_config = ConfigDict(json_schema_extra=rules(exactly_one_rule(*_VOLUME_SOURCES)))

    name: str
    """The name that `volumeMounts` uses for this volume."""
    config_map: Annotated[Fragment, as_in_a_pod("V1ConfigMapVolumeSource")] | None = None
    """A ConfigMap to mount, written as in a pod's volume."""
    secret: Annotated[Fragment, as_in_a_pod("V1SecretVolumeSource")] | None = None
    """A Secret to mount, written as in a pod's volume."""
    empty_dir: Annotated[Fragment, as_in_a_pod("V1EmptyDirVolumeSource")] | None = None
    """An empty folder, written as in a pod's volume."""
    persistent_volume_claim: (
        Annotated[Fragment, as_in_a_pod("V1PersistentVolumeClaimVolumeSource")] | None
    ) = None
    """A volume claim to mount, written as in a pod's volume."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        require_exactly_one(self, *_VOLUME_SOURCES)
        return self

    @property
    def kind(self) -> MountKind:
        if self.persistent_volume_claim is not None:
            return "shared"
        return "copied" if self.empty_dir is None else "empty"


class VolumeMount(Model):
    """Where a volume appears in the worker container."""

    name: str
    """The name of the volume to mount."""
    mount_path: str
    """The path at which tasks find the volume."""
    sub_path: str | None = None
    """A path inside the volume to mount in place of its root."""
    read_only: bool = False
    """Mount it read-only."""


class PodSettings(Model):
    """The settings that apply to every pod of a job."""

    labels: dict[str, str] = {}
    """Labels to add to each pod. Those under `podreduce.io/` belong to the operator."""
    annotations: dict[str, str] = {}
    """Annotations to add to each pod."""
    env: list[Annotated[Fragment, as_in_a_pod("V1EnvVar")]] = []
    """Environment variables, written as in a container."""
    env_from: list[Annotated[Fragment, as_in_a_pod("V1EnvFromSource")]] = []
    """Secrets and ConfigMaps to take variables from, written as in a container."""
    node_selector: dict[str, str] = {}
    """The labels that a node must have to run the job's pods."""
    affinity: Annotated[Fragment, as_in_a_pod("V1Affinity")] | None = None
    """Rules for placing the pods, written as in a pod."""
    tolerations: list[Toleration] = []
    """The taints that the pods tolerate, written as in a pod."""
    topology_spread_constraints: list[
        Annotated[Fragment, as_in_a_pod("V1TopologySpreadConstraint")]
    ] = []
    """Rules for spreading the pods over nodes or zones, written as in a pod."""
    runtime_class_name: str | None = None
    """The pods' RuntimeClass, such as `nvidia`. If the chart names one, no other is allowed."""
    priority_class_name: str | None = None
    """The pods' PriorityClass."""
    image_pull_secrets: list[Annotated[Fragment, as_in_a_pod("V1LocalObjectReference")]] = []
    """Secrets for pulling the image, written as in a pod."""
    volumes: list[Volume] = Field(default=[], max_length=64)
    """ConfigMaps, Secrets, empty folders and claims. No other kind of volume is allowed."""
    volume_mounts: list[VolumeMount] = []
    """Where the volumes appear."""
    service_account_name: str | None = None
    """One of the accounts that the chart's values allow. No API token is mounted."""

    def mount_kinds(self) -> dict[str, MountKind]:
        kinds = {volume.name: volume.kind for volume in self.volumes}
        return {each.mount_path: kinds.get(each.name, "empty") for each in self.volume_mounts}

    def over(self, defaults: "PodSettings") -> "PodSettings":
        """Merges these into `defaults`, and wins where both have a key, a name or a mount path."""
        fields = defaults.to_fields()
        for name, own in self.to_fields().items():
            if isinstance(own, list):
                key = "mountPath" if name == "volumeMounts" else "name"
                own = _replacing(fields.get(name, []), own, key)
            fields[name] = fields.get(name, {}) | own if isinstance(own, dict) else own
        return PodSettings.model_validate(fields)

    def local_variables(self) -> dict[str, str]:
        """The plain values in `env`, but for those that would choose another store than ours.

        As in a pod, `$(NAME)` is the value of an earlier one, and `$$` is a dollar sign.
        """
        values: dict[str, str] = {}
        for each in (each for each in self.env if "value" in each):
            values[str(each.get("name"))] = _REFERENCE.sub(
                lambda found: values.get(found[1], found[0]) if found[1] else "$",
                str(each["value"]),
            )
        return {name: value for name, value in values.items() if not _OF_THE_STORE.match(name)}


def _replacing(defaults: list[Any], own: list[Any], key: str) -> list[Any]:
    """A variable can refer only to earlier ones, so a plain value takes its default's place."""
    taken = {each[key]: each for each in own if key in each}
    replaced = (taken.get(each.get(key), each) for each in defaults)
    kept = [each for each in replaced if each not in own or not _has_a_reference(each)]
    return kept + [each for each in own if each not in kept]


def _has_a_reference(entry: dict[str, Any]) -> bool:
    return any(_REFERENCE.findall(str(entry.get("value", ""))))


def _amounts(memory: dict[str, Any]) -> WithJsonSchema:
    """The usual resources are spelled out, so that each has its own rules."""
    usual = {"cpu": FRACTION_SCHEMA, "memory": memory}
    usual |= dict.fromkeys(("ephemeral-storage", GPU), QUANTITY_SCHEMA)
    return WithJsonSchema(
        {"type": "object", "properties": usual, "x-kubernetes-preserve-unknown-fields": True}
    )


class Resources(Model):
    """A container's requests and limits."""

    requests: Annotated[dict[str, Quantity], _amounts(QUANTITY_SCHEMA)] = {}
    """What the container requests. The chart's defaults fill in the rest."""
    limits: Annotated[dict[str, Quantity], _amounts(size_schema(LEAST_MEMORY))] = {}
    """The container's limits, over the chart's defaults. Sort buffers follow the memory limit."""

    def only(self, *names: str) -> "Resources":
        requests, limits = (
            {name: amounts[name] for name in names if name in amounts}
            for amounts in (self.requests, self.limits)
        )
        return Resources(requests=requests, limits=limits)

    def over(self, defaults: "Resources") -> "Resources":
        """Merges these into `defaults`. A default yields where a request would exceed its limit."""
        requests, limits = defaults.requests | self.requests, defaults.limits | self.limits
        for name in requests.keys() & limits.keys():
            if parse_quantity(requests[name]) > parse_quantity(limits[name]):
                if name not in self.requests:
                    requests[name] = limits[name]
                elif name not in self.limits:
                    limits[name] = requests[name]
        return Resources(requests=requests, limits=limits)


class TaskSettings(Model):
    """The settings for one kind of task: plan, map or reduce."""

    resources: Resources = Field(default_factory=Resources)
    """Container resources."""


class StepSettings(Model):
    """The settings for the map and reduce pods of one step."""

    resources: Resources = Field(default_factory=Resources)
    """Container resources, over those of `map` and `reduce`."""
    node_selector: dict[str, str] = {}
    """Labels that a node must have, added to those of `pod`."""
    tolerations: list[Toleration] = []
    """Taints to tolerate, added to those of `pod`."""
    parallelism: int | None = Field(default=None, ge=1, le=MAX_PARALLELISM)
    """The most map or reduce pods of this step that run at once, in place of the job's."""
    split_size: Size | None = None
    """Bytes per map task of this step, in place of the job's `splitSize`."""

    @model_validator(mode="after")
    def _split_size_is_usable(self) -> Self:
        check_split_size(self.split_size)
        return self


def check_split_size(size: int | str | None) -> None:
    if size is not None and to_bytes(size) < 1:
        raise ValueError("splitSize must be at least 1 byte")
