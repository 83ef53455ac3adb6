"""Building the MapReduceJob resource for a spec, and printing it as YAML."""

import re
import secrets
import zipfile
from collections.abc import Mapping
from importlib.util import decode_source
from typing import Any

import msgspec
import yaml

from podreduce.client.cluster.staging import local_paths
from podreduce.common.urls import is_remote
from podreduce.errors import JobError
from podreduce.spec.entry_point import ENTRY_FILE, EntryPoint
from podreduce.spec.job import JobSpec, parse_spec
from podreduce.spec.names import API_VERSION, KIND

_WORD = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME = re.compile(rf"(?=.{{1,253}}$){_WORD}(\.{_WORD})*")


def generate_name(title: str) -> str:
    stem = re.sub("[^a-z0-9]+", "-", title.lower())[:40].strip("-")
    return f"{stem or 'job'}-{secrets.token_hex(3)}"


def require_job_name(name: object) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise JobError(
            "InvalidName",
            f"{name!r} cannot name a job: use up to 253 lower-case letters, digits, - and ., "
            "with a letter or digit at each end",
        )


def resource_of(spec: JobSpec, metadata: Mapping[str, Any]) -> dict[str, Any]:
    require_job_name(metadata["name"])
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": dict(metadata),
        "spec": spec.to_fields(),
    }


def as_yaml(resource: Mapping[str, Any]) -> str:
    return yaml.dump(resource, Dumper=_Dumper, sort_keys=False)


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # kubectl takes bare words such as `y` and `1e3` for booleans and numbers; PyYAML does not.
        is_word = re.fullmatch(r"[A-Za-z][-\w./:]+", text)
        style = "|" if "\n" in text else None if is_word else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def self_contained(spec: JobSpec) -> JobSpec:
    """Puts the job's one file into the spec, so that it needs nothing from this machine."""
    if (bundle := spec.code.bundle) and bundle in local_paths(spec):
        fields = spec.to_fields()
        fields["code"] |= {"bundle": None, **_inline_code(bundle)}
        spec = parse_spec(fields)
    if local := local_paths(spec):
        raise _needs_upload(f"{local[0]} is on this machine")
    if spec.cache and not is_remote(spec.cache.path):
        raise JobError(
            "InvalidSpec", f"On a cluster, the cache must be s3://, not {spec.cache.path}"
        )
    for output in spec.outputs.values():
        if not is_remote(output.path):
            raise _needs_upload(f"the output {output.path} is on this machine")
    return spec


def _inline_code(bundle: str) -> dict[str, str]:
    try:
        with zipfile.ZipFile(bundle) as archive:
            files = [name for name in archive.namelist() if name != ENTRY_FILE]
            entry = EntryPoint()
            if ENTRY_FILE in archive.namelist():
                entry = msgspec.json.decode(archive.read(ENTRY_FILE), type=EntryPoint)
            if not files:
                return {"module": f"{entry.module}:{entry.variable}"}
            if len(files) != 1:
                raise _needs_upload(f"the job's code is several files ({', '.join(files)})")
            source = decode_source(archive.read(files[0]))
            return {
                "python": source
                if entry.variable == "job"
                else f"{source}\njob = {entry.variable}\n"
            }
    except (zipfile.BadZipFile, SyntaxError, UnicodeError) as error:
        raise JobError("CodeError", f"Cannot read the job's code: {error}") from None


def _needs_upload(cause: str) -> JobError:
    return JobError(
        "WrongCall",
        f"YAML that can be applied needs one file of code and s3:// paths, but {cause}. "
        "Without --dry-run, submit moves local files for you.",
    )
