"""Writes the files that are made from the models: `python -m dev.generate`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from podreduce.spec.crd import Schema, custom_resource_definition, structural_schema
from podreduce.spec.job import MUTABLE_FIELDS, JobSpec
from podreduce.spec.pod import PodSettings
from podreduce.spec.pod_schema import schema_of_kubernetes
from podreduce.spec.status import JobStatus

ROOT = Path(__file__).parent.parent
VALUES_SCHEMA = ROOT / "charts/podreduce/values.schema.json"
NOTICE = "Generated from src/podreduce/spec by `python -m dev.generate`."

REFERENCE = """\
<!-- {notice} -->
# The MapReduceJob resource

`apiVersion: podreduce.io/v1alpha1`, `kind: MapReduceJob`; `mrjob` or `mrjobs` for short.
`kubectl explain mrjob.spec` shows the same text. From Python, the fields are in snake case.

Once a job exists, the API server refuses every edit except to {mutable}.

## spec

| Field | Type | Default | Meaning |
|---|---|---|---|
{spec}

## status

| Field | Type | Default | Meaning |
|---|---|---|---|
{status}
"""


def generated_files() -> dict[Path, str]:
    crd = f"# {NOTICE}\n" + yaml.dump(
        custom_resource_definition(), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100
    )
    reference = REFERENCE.format(
        notice=NOTICE,
        mutable=", ".join(f"`{field}`" for field in MUTABLE_FIELDS),
        spec="\n".join(_rows(structural_schema(JobSpec))),
        status="\n".join(_rows(structural_schema(JobStatus, defaults=False))),
    )
    return {
        ROOT / "crds/mapreducejobs.yaml": crd,
        ROOT / "charts/podreduce/files/mapreducejobs.yaml": crd,
        ROOT / "docs/spec.md": reference,
        VALUES_SCHEMA: _values_schema(),
    }


def _values_schema() -> str:
    """Only the line that defines `pod` is generated."""
    pod = structural_schema(PodSettings, defaults=False)
    pod["properties"]["securityContext"] = schema_of_kubernetes("V1PodSecurityContext")
    line = json.dumps({"$comment": NOTICE, **_for_helm(pod)})
    text = VALUES_SCHEMA.read_text(encoding="utf-8")
    return re.sub(r'(?m)^    "pod": .*', lambda _: f'    "pod": {line}', text)


def _for_helm(schema: Schema) -> Schema:
    """Unlike the API server, Helm refuses a misspelt field only if the schema says so."""
    kept = {k: v for k, v in schema.items() if k != "description" and not k.startswith("x-")}
    if "items" in kept:
        kept["items"] = _for_helm(kept["items"])
    if "properties" in kept:
        kept["properties"] = {name: _for_helm(each) for name, each in kept["properties"].items()}
        kept["additionalProperties"] = False
    return kept


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _rows(schema: Schema, prefix: str = "") -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        if "description" not in field:  # it is as in a pod
            continue
        default = f"`{str(field['default']).lower()}`" if "default" in field else ""
        if name in schema.get("required", ()) and prefix.count(".") < 2:
            default = "required"
        yield f"| `{prefix}{name}` | {_type(field)} | {default} | {field['description']} |"
        if "items" in field:
            yield from _rows(field["items"], f"{prefix}{name}[].")
        elif name not in ("checkpoint", "rerun"):  # one is internal, and one repeats the spec
            yield from _rows(field, f"{prefix}{name}.")


def _type(field: Schema) -> str:
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if "additionalProperties" in field or "cpu" in field.get("properties", ()):
        return "map"
    return str(field.get("type", "quantity")).replace("array", "list")


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
