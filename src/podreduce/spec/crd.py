"""The CustomResourceDefinition, made from the models."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from podreduce.spec import names
from podreduce.spec.base import KUBERNETES_MODEL, Model, rules
from podreduce.spec.job import MUTABLE_FIELDS, JobSpec
from podreduce.spec.pod_schema import schema_of_kubernetes
from podreduce.spec.status import JobStatus

Schema = dict[str, Any]

_COLUMNS = (
    ("Phase", "string", ".status.phase", 0),
    ("Maps", "string", ".status.maps", 0),
    ("Reduces", "string", ".status.reduces", 0),
    ("Retries", "integer", ".status.retries", 0),
    ("Duration", "string", ".status.duration", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
    ("Step", "string", ".status.step", 0),  # it may be empty, so it shifts no other column here
    ("Round", "integer", ".status.round", 1),
    ("Message", "string", ".status.message", 0),
)


def custom_resource_definition() -> Schema:
    spec = structural_schema(JobSpec)
    frozen = [field for field in spec["properties"] if field not in MUTABLE_FIELDS]
    version = {
        "name": names.VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path, "priority": priority}
            for name, kind, path, priority in _COLUMNS
        ],
        "schema": {
            "openAPIV3Schema": {
                "type": "object",
                "description": "A MapReduce job: a pod per task, with its data in S3.",
                "required": ["spec"],
                "properties": {
                    "spec": spec | rules(*map(_unchanged_rule, frozen)),
                    "status": structural_schema(JobStatus, defaults=False),
                },
            }
        },
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names.PLURAL}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": names.KIND,
                "plural": names.PLURAL,
                "singular": names.KIND.lower(),
                "shortNames": ["mrjob", "mrjobs"],
            },
            "versions": [version],
        },
    }


def _unchanged_rule(field: str) -> tuple[str, str]:
    # On the parent, because a rule on the field itself misses its being added or removed.
    new, old = f"self.{field}", f"oldSelf.{field}"
    return (
        f"has({new}) ? has({old}) && {new} == {old} : !has({old})",
        f"{field} cannot change once the job exists; delete the job and create it again",
    )


def structural_schema(model: type[Model], *, defaults: bool = True) -> Schema:
    """The model's JSON Schema in the subset that Kubernetes takes: no references, no nulls."""
    root = model.model_json_schema()
    definitions = root.pop("$defs")
    _describe_fields({model.__name__: root, **definitions}, Model)

    def convert(schema: Schema) -> Schema:
        schema = dict(schema)
        if "anyOf" in schema:
            (given,) = (option for option in schema.pop("anyOf") if option != {"type": "null"})
            return convert(given | schema)
        if "$ref" in schema:
            return convert(definitions[schema.pop("$ref").rpartition("/")[2]] | schema)
        if KUBERNETES_MODEL in schema:
            return convert(schema_of_kubernetes(schema.pop(KUBERNETES_MODEL)) | schema)
        schema.pop("title", None)
        if not defaults or schema.get("default") in (None, [], {}):
            schema.pop("default", None)
        if "properties" in schema:
            schema.pop("additionalProperties", None)  # Kubernetes refuses or prunes them by itself
            schema["properties"] = {k: convert(v) for k, v in schema["properties"].items()}
        for nested in ("items", "additionalProperties"):
            if nested in schema:
                schema[nested] = convert(schema[nested])
        return schema

    return convert(root)


def _describe_fields(schemas: dict[str, Schema], model: type[Model]) -> None:
    """Adds the fields' docstrings. pydantic could, but that would slow every start by a tenth."""
    if model.__name__ in schemas:
        properties = schemas[model.__name__]["properties"]
        for owner in reversed([each for each in model.__mro__ if issubclass(each, Model)]):
            for name, text in _docstrings(owner):
                alias = model.model_fields[name].alias
                properties[alias] = dict(
                    sorted((properties[alias] | {"description": text}).items())
                )
    for derived in model.__subclasses__():
        _describe_fields(schemas, derived)


def _docstrings(model: type[Model]) -> Iterator[tuple[str, str]]:
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)
