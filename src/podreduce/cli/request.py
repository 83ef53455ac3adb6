"""Building a job's spec from the command's flags and YAML files."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from podreduce.cli.flags import LIST_MARK, NAME_MARK, JobFlags
from podreduce.errors import JobError
from podreduce.job.packaging.bundle import bundle_named
from podreduce.job.packaging.requirements import further_lines, with_wheels
from podreduce.spec.job import STAND_IN, JobSpec, parse_spec
from podreduce.spec.names import API_VERSION, KIND
from podreduce.spec.options import (
    NESTED_OPTIONS,
    Fields,
    fields_of,
    merged,
    reading_fields,
    with_pod_options,
)

_PLAIN_OPTIONS = (
    "queue",
    "image",
    "reducers",
    "split_size",
    "parallelism",
    "max_attempts",
    "skip_bad_records",
)
_EXTRAS = ("files", "requirements")  # of `code`, beside its source


class Request(NamedTuple):
    """The job that a command line asks for."""

    spec: JobSpec
    metadata: Fields  # from the YAML file, if there was one
    title: str  # what to call a job that has no name
    folder: Path  # a temporary one, which holds the code's bundle
    is_trial: bool  # its output is in that folder, to be printed


@contextmanager
def read_request(
    flags: JobFlags, may_print: bool = False, is_only_read: bool = False
) -> Iterator[Request]:
    """Yields the request, whose code bundle lasts as long as the block.

    Flags override `--spec`, which overrides a YAML job. With `is_only_read`, the job will not be
    run, so it needs no inputs and no output.
    """
    is_yaml = flags.job is not None and _is_yaml(flags.job)
    metadata: Fields = {}
    fields: Fields = {}
    for path in filter(None, [flags.job if is_yaml else None, flags.spec]):
        more_metadata, more_fields = _read_yaml(path)
        metadata, fields = merged(metadata, more_metadata), merged(fields, more_fields)
    fields = merged(fields, _flag_fields(flags))
    fields = with_pod_options(fields, _assignments("--env", flags.env), flags.secrets, flags.gpus)
    fields["inputs"] = _inputs(flags, fields.get("inputs"))
    with tempfile.TemporaryDirectory(prefix="podreduce-") as folder:
        source = _source(flags, None if is_yaml else flags.job, Path(folder))
        fields["code"] = _code(flags, source, fields.get("code") or {})
        if isinstance(code := fields["code"], dict) and isinstance(code.get("requirements"), list):
            code["requirements"] = with_wheels(code["requirements"], Path(folder))
        if flags.until is not None:
            fields = merged(fields, {"code": {"until": flags.until}})
            if not flags.output:  # the output of a YAML job is for all of it
                fields.pop("output", None)
        is_partial = flags.limit is not None or flags.until is not None
        is_trial = may_print and is_partial and "path" not in fields.get("output", {})
        if is_trial:
            fields["output"] = {
                "format": "text" if "streaming" in code else "pairs",
                **fields.get("output", {}),
                "path": f"{folder}/trial",
            }
        if is_only_read:
            fields["inputs"] = fields["inputs"] or STAND_IN["inputs"]
            fields = merged({"output": STAND_IN["output"]}, fields)
        _require_essentials(fields)
        yield Request(parse_spec(fields), metadata, _title(flags.job), Path(folder), is_trial)


def revised_code(flags: JobFlags, current: Mapping[str, Any], folder: Path) -> Fields:
    """The code that `resume --code` asks for. With no files, the job keeps its own."""
    assert flags.job
    if _is_yaml(flags.job):
        source = _read_yaml(flags.job)[1].get("code")
    else:
        source = _source(flags, flags.job, folder)
    if not isinstance(source, dict):
        raise _wrong_call(f"{flags.job} has no `code`.")
    named = [*(flags.requirements or ()), *further_lines(flags.requirements_from, None)]
    requirements = named or source.get("requirements")
    if flags.find_links:
        others = requirements or current.get("requirements", [])
        requirements = [*others, *further_lines(None, flags.find_links)]
    given = {
        "files": flags.files,
        "requirements": requirements and with_wheels(requirements, folder),
    }
    kept = {"requirements": current.get("requirements", []), "until": current.get("until")}
    return merged(kept | source, given)


def _is_yaml(job: Path) -> bool:
    return job.suffix.lower() in (".yaml", ".yml", ".json")


def _title(job: Path | None) -> str:
    name, _, variable = job.name.partition(":") if job else ("job", "", "")
    stem = Path(name).stem if job and job.with_name(name).is_file() else name.rpartition(".")[2]
    return stem if variable in ("", "job") else variable


def _flag_fields(flags: JobFlags) -> Fields:
    if flags.output in ("-", "/dev/stdout", "/dev/null"):
        raise _wrong_call(f"-o takes a folder, not {flags.output}. `podreduce cat` prints one.")
    given = {name: getattr(flags, name) for name in (*NESTED_OPTIONS, *_PLAIN_OPTIONS)}
    return fields_of(
        {
            "output": {"path": flags.output},
            "cache": {"path": flags.cache},
            "named_outputs": _named_outputs(flags),
            "params": _assignments("--param", flags.params),
            # A switch that is not given must not undo what a YAML file says.
            **{name: value for name, value in given.items() if value is not False},
        }
    )


def _named_outputs(flags: JobFlags) -> Fields | None:
    marked = [text.rpartition(NAME_MARK) for text in flags.named_outputs or ()]
    if not all(mark for _, mark, _ in marked):
        raise _wrong_call("--named-output takes a name and a path, as two words.")
    return {name: {"path": path} for name, _, path in marked} or None


def _inputs(flags: JobFlags, listed: Any) -> Any:
    if flags.named_input is not None:
        raise _wrong_call("--named-input takes a name and a path, as two words.")
    if flags.inputs:
        marked = [text.rpartition(NAME_MARK) for text in flags.inputs]
        listed = [
            {"pathsFrom": path}
            if name == LIST_MARK
            else {"name": name if mark else None, "path": path}
            for name, mark, path in marked
        ]
    if not isinstance(listed, list):
        return listed
    delimiter = "\t" if flags.delimiter == "\\t" else flags.delimiter
    reading = reading_fields(vars(flags) | {"delimiter": delimiter})
    return [merged(item, reading) if isinstance(item, dict) else item for item in listed]


def _source(flags: JobFlags, file: Path | None, folder: Path) -> Fields:
    commands = {"mapper": flags.mapper, "combiner": flags.combiner, "reducer": flags.reducer}
    streaming = merged({}, {**commands, "options": _assignments("-D", flags.settings)})
    if file and streaming:
        hint = "" if file.suffix == ".py" else " Give each input its own -i, and quote a glob."
        raise _wrong_call(
            f"Give either {file} or Hadoop Streaming's --mapper, --reducer and -D, not both.{hint}"
        )
    if file:
        bundle = folder / "code.zip"
        bundle.write_bytes(bundle_named(str(file)))
        return {"bundle": str(bundle)}
    return {"streaming": streaming} if streaming else {}


def _code(flags: JobFlags, source: Fields, code: Any) -> Any:
    if not isinstance(code, dict):
        return code
    if source:
        code = merged({k: v for k, v in code.items() if k in (*source, *_EXTRAS, "until")}, source)
    further = further_lines(flags.requirements_from, flags.find_links)
    requirements = [*(flags.requirements or ()), *further]
    for key, added in zip(_EXTRAS, (flags.files, requirements), strict=True):
        if added and isinstance(listed := code.get(key, []), list):
            code[key] = [*listed, *added]
    return code


def _require_essentials(fields: Fields) -> None:
    if not fields["code"]:
        raise _wrong_call("Name a job: a Python file, a YAML file, or --mapper and --reducer.")
    if not fields["inputs"]:
        raise _wrong_call("The job has no input: give -i PATH.")
    if "path" not in (fields.get("cache") or {"path": ""}):
        raise _wrong_call("The job has no cache to refresh: give --cache PATH.")
    if not fields.get("output"):
        raise _wrong_call("The job has no output: give -o PATH.")


def _assignments(flag: str, texts: list[str] | None) -> dict[str, str] | None:
    if not texts:
        return None
    for text in texts:
        if not re.match("[^=]+=", text):
            raise _wrong_call(f"{flag} takes KEY=VALUE, not {text!r}.")
    return dict(text.split("=", 1) for text in texts)


def _read_yaml(path: Path) -> tuple[Fields, Fields]:
    """The metadata and spec of the file's MapReduceJob. The file may also be a bare spec."""
    import yaml

    try:
        with path.open("rb") as file:
            documents = [document for document in yaml.safe_load_all(file) if document is not None]
    except OSError as error:
        raise _wrong_call(f"Cannot read {path}: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise _wrong_call(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    match documents:
        case [dict(fields)] if not fields.keys() & {"kind", "spec"}:
            return {}, fields
        case [dict(fields)] if "kind" not in fields:
            jobs = [fields]
        case _:
            jobs = [d for d in documents if isinstance(d, dict) and d.get("kind") == KIND]
    if len(jobs) != 1:
        raise _wrong_call(f"{path} must hold one {KIND} or one spec, and holds {len(jobs)}.")
    job = jobs[0]
    if job.get("apiVersion", API_VERSION) != API_VERSION:
        raise _wrong_call(f"{path} has apiVersion {job['apiVersion']}; write {API_VERSION}.")
    if strays := job.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}:
        raise _wrong_call(f"{path} has {min(map(str, strays))} beside spec; indent it below spec.")
    metadata, spec = job.get("metadata") or {}, job.get("spec") or {}
    if not (isinstance(metadata, dict) and isinstance(spec, dict)):
        raise _wrong_call(f"In {path}, metadata and spec must each hold fields.")
    for key in ("labels", "annotations"):
        marks = metadata.get(key) or {}
        if not (isinstance(marks, dict) and all(isinstance(v, str) for v in marks.values())):
            raise _wrong_call(f"In {path}, metadata.{key} must hold names and quoted text.")
    return metadata, spec


def _wrong_call(message: str) -> JobError:
    return JobError("WrongCall", message)
