"""Making a spec's local paths absolute, since tasks run in folders of their own."""

import os
import re

from podreduce.spec.data import Input
from podreduce.spec.job import JobSpec, parse_spec
from podreduce.store import is_remote


def resolve(spec: JobSpec) -> JobSpec:
    """`map` and messages still call each input what the user called it."""
    fields = spec.to_manifest()
    fields["inputs"] = [_resolved(given).to_manifest() for given in spec.inputs]
    fields["output"]["path"] = _absolute(spec.output.path)
    fields["code"]["files"] = [_absolute(path) for path in spec.code.files]
    if spec.code.bundle:
        fields["code"]["bundle"] = _absolute(spec.code.bundle)
    if spec.storage.scratch:
        fields["storage"]["scratch"] = _absolute(spec.storage.scratch)
    return parse_spec(fields)


def _resolved(given: Input) -> Input:
    if given.path is None or is_remote(given.path):
        return given
    alias = given.alias or given.path
    return given.model_copy(update={"path": _absolute(given.path), "alias": alias})


def _absolute(path: str) -> str:
    return path if is_remote(path) else os.path.abspath(os.path.expanduser(path))


def location(typed: str) -> str:
    """An output folder as a spec would hold it."""
    return _absolute(re.sub("^s3a://", "s3://", typed)).rstrip("/") or "/"


def cannot_be_a_name(typed: str) -> bool:
    return "/" in typed or typed in (".", "..")
