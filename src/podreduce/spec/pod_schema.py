"""The schemas of a pod's parts, from the Kubernetes client's models.

They have no descriptions, which would make the CRD too large for `kubectl apply`.
"""

import re
from typing import Any

from podreduce.spec.base import QUANTITY_SCHEMA

_PLAIN = {"str": "string", "int": "integer", "bool": "boolean"}
# What the client's models only say in their descriptions.
_QUANTITIES = ("sizeLimit", "divisor")
_CHOICES = {
    ("V1Toleration", "effect"): ["", "NoSchedule", "PreferNoSchedule", "NoExecute"],
    ("V1Toleration", "operator"): ["", "Exists", "Equal", "Lt", "Gt"],
    ("V1LabelSelectorRequirement", "operator"): ["In", "NotIn", "Exists", "DoesNotExist"],
    ("V1NodeSelectorRequirement", "operator"): [
        "In",
        "NotIn",
        "Exists",
        "DoesNotExist",
        "Gt",
        "Lt",
    ],
    ("V1TopologySpreadConstraint", "whenUnsatisfiable"): ["DoNotSchedule", "ScheduleAnyway"],
}


def schema_of_kubernetes(kind: str) -> dict[str, Any]:
    """`kind` is a type as the client writes it, such as `V1Toleration` or `List[str]`."""
    from kubernetes import client

    if kind in _PLAIN:
        return {"type": _PLAIN[kind]}
    if listed := re.fullmatch(r"List\[(.+)\]", kind):
        return {"type": "array", "items": schema_of_kubernetes(listed[1])}
    if mapped := re.fullmatch(r"Dict\[str, (.+)\]", kind):
        return {"type": "object", "additionalProperties": schema_of_kubernetes(mapped[1])}
    model, properties, required = getattr(client, kind), {}, []
    for attribute, name in model.attribute_map.items():
        schema = schema_of_kubernetes(model.openapi_types[attribute])
        if choices := _CHOICES.get((kind, name)):
            schema["enum"] = choices
        properties[name] = QUANTITY_SCHEMA if name in _QUANTITIES else schema
        if model.model_fields[attribute].is_required():
            required.append(name)
    schema = {"type": "object", "additionalProperties": False, "properties": properties}
    return schema | ({"required": required} if required else {})
