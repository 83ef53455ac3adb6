"""What a cleanup pod leaves out of its job's pod settings.

A job is often deleted together with its Secrets, ConfigMaps and claims. Its cleanup needs only the
store's keys, so it must start without them.
"""

from typing import Any

from podreduce.spec.job import JobSpec
from podreduce.spec.pod import PodSettings

_REFERENCES = (
    "secretRef",
    "configMapRef",
    "secretKeyRef",
    "configMapKeyRef",
    "secret",
    "configMap",
)
_PLACEMENT = (
    "node_selector",
    "affinity",
    "topology_spread_constraints",
    "priority_class_name",
    "runtime_class_name",
)
_CONTENTS = ("env", "env_from", "volumes", "volume_mounts")


def with_optional_references(spec: JobSpec) -> JobSpec:
    """Secrets and ConfigMaps are still used if they exist, since they may name a proxy or a CA."""
    fields = spec.pod.to_fields()
    for name in fields.keys() & {"env", "envFrom", "volumes"}:
        fields[name] = [_optional(each) for each in fields[name]]
    return spec.model_copy(update={"pod": PodSettings.model_validate(fields)})


def _optional(source: dict[str, Any]) -> dict[str, Any]:
    if "persistentVolumeClaim" in source:
        return {"name": source["name"], "emptyDir": {}}
    if "valueFrom" in source:
        return source | {"valueFrom": _optional(source["valueFrom"])}
    return source | {key: source[key] | {"optional": True} for key in _REFERENCES if key in source}


def with_safe_settings(spec: JobSpec, defaults: PodSettings, is_a_retry: bool) -> JobSpec:
    """For a job whose plan has never succeeded, perhaps because of its own pod settings.

    Its variables and volumes may be the cause too. They may also be needed, so a retry has them.
    """
    names = _PLACEMENT if is_a_retry else (*_PLACEMENT, *_CONTENTS)
    safe = {name: getattr(defaults, name) for name in names}
    return spec.model_copy(update={"pod": spec.pod.model_copy(update=safe)})
