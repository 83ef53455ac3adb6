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


Quantity = Annotated[
    int | str,
    BeforeValidator(_checked_quantity),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": quantity.PATTERN, "minimum": 0}),
]

# A part of the pod's own schema, which the API server checks when the pod is created. Spelling
# these out would make the CRD too big to apply.
PodFragment = Annotated[
    dict[str, Any],
    WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True}),
]
