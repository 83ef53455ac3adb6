"""What the resource's models share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, JsonValue, WithJsonSchema
from pydantic.alias_generators import to_camel

from podreduce.spec import quantity


class Model(BaseModel):
    """The base of the resource's models: snake case in Python, camel case in YAML.

    The docstrings of fields become the text of `kubectl explain`.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        defer_build=True,
    )

    def to_fields(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


def rules(*rules_and_messages: tuple[str, str]) -> dict[str, JsonValue]:
    """CEL rules, which make the API server refuse what the model's validators refuse."""
    return {
        "x-kubernetes-validations": [
            {"rule": rule, "message": message} for rule, message in rules_and_messages
        ]
    }


def exactly_one_rule(*fields: str) -> tuple[str, str]:
    present = ", ".join(f"has(self.{field})" for field in fields)
    return f"[{present}].exists_one(given, given)", _exactly_one_message(fields)


def require_exactly_one(model: Model, *fields: str) -> None:
    given = model.to_fields()
    if sum(field in given for field in fields) != 1:
        raise ValueError(_exactly_one_message(fields))


def _exactly_one_message(fields: tuple[str, ...]) -> str:
    return f"give exactly one of {', '.join(fields)}"


def _checked_quantity(value: Any) -> int | str:
    quantity.parse_quantity(value)
    return value if isinstance(value, int) else str(value)


_AMOUNT = {"pattern": quantity.PATTERN, "minimum": 0}
QUANTITY_SCHEMA = {"x-kubernetes-int-or-string": True, **_AMOUNT}
# A CRD has no type for a string or a fraction, as in `cpu: 0.5`. So such a field has none.
FRACTION_SCHEMA = {"x-kubernetes-preserve-unknown-fields": True, **_AMOUNT}

Quantity = Annotated[int | str, BeforeValidator(_checked_quantity), WithJsonSchema(QUANTITY_SCHEMA)]


def size_schema(least: str) -> dict[str, Any]:
    """A number of bytes. It refuses `512m`, which is half a byte, as a mistake for `512Mi`."""
    pattern = quantity.PATTERN.replace("[numk", "[k")
    return QUANTITY_SCHEMA | {"pattern": pattern, "minimum": quantity.to_bytes(least)}


Size = Annotated[int | str, BeforeValidator(_checked_quantity), WithJsonSchema(size_schema("1"))]

KUBERNETES_MODEL = "x-kubernetes-model"


def as_in_a_pod(model: str) -> WithJsonSchema:
    """Marks a part of the pod's own schema, which `crd.py` takes from the Kubernetes client."""
    return WithJsonSchema({KUBERNETES_MODEL: model})
