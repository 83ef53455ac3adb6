"""The flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

Namespace = Annotated[
    str | None,
    Option(
        "--namespace", "-n", metavar="NAME", help="The namespace. The default is the kubeconfig's."
    ),
]
KubeContext = Annotated[str | None, Option(metavar="NAME", help="The kubeconfig context to use.")]
Wait = Annotated[bool, Option("--wait", help="Follow the job to its end, and exit as it did.")]
Json = Annotated[bool, Option("--json", help="Print the job's status as JSON.")]
Resume = Annotated[
    bool, Option("--resume", help="Continue the unfinished job if there is one, or start one.")
]
KeepFinished = Annotated[
    bool,
    Option("--keep-finished", help="With --resume or --cache: also keep what old code has made."),
]
Parallelism = Annotated[int | None, Option(metavar="N", help="The most tasks that run at once.")]
Memory = Annotated[
    str | None, Option(metavar="SIZE", help="Each task's memory limit, such as 512Mi.")
]
Timeout = Annotated[
    str | None, Option(metavar="TIME", help="Fail the job once it has run this long, such as 2h.")
]
MaxAttempts = Annotated[int | None, Option(metavar="N", help="How often one task may fail.")]
SkipBadRecords = Annotated[
    int | None, Option(metavar="N", help="How many records that always fail may be skipped.")
]
RequirementsFile = Annotated[
    str | None, Option("--requirements", metavar="FILE", help="A pip requirements file.")
]
FindLinks = Annotated[
    str | None, Option(metavar="DIR", help="A folder of wheels, which pip tries before any index.")
]
NAME_OR_PATH_HELP = "A job on the cluster, or a local run's output folder."
NameOrPath = Annotated[str, Argument(metavar="NAME|PATH", help=NAME_OR_PATH_HELP)]
OutputOrPart = Annotated[
    str, Argument(metavar="NAME|PATH", help="A job on the cluster, an output folder or a part.")
]
Task = Annotated[
    str | None,
    Option("--task", metavar="TASK", help="A task's name, such as plan, map-3 or reduce-0."),
]
AttemptNumber = Annotated[
    int | None, Option(metavar="N", help="One attempt of that task, as `logs` numbers it.")
]

NAME_MARK = "\0"  # between an input's name and its path; no argument can hold it
LIST_MARK = NAME_MARK  # in place of a name, for a list of paths

_Text = str | None
_Texts = list[str] | None


@dataclass(frozen=True)
class JobFlags:
    """The flags that describe a job, which `run`, `submit` and `explain` share."""

    job: Annotated[
        Path | None,
        Argument(metavar="JOB", help="A Python file or module, FILE:VARIABLE, or a YAML file."),
    ] = None
    inputs: Annotated[
        _Texts,
        Option(
            "--input",
            "-i",
            metavar="PATH",
            help="An input file, folder or glob. Repeat it for more.",
        ),
    ] = None
    named_input: Annotated[
        _Text, Option(metavar="NAME PATH", help="An input with a map function of its own.")
    ] = None
    inputs_from: Annotated[
        _Text, Option(metavar="PATH", help="An input made of the files that this file lists.")
    ] = None
    output: Annotated[
        _Text, Option("--output", "-o", metavar="PATH", help="The output folder, local or s3://.")
    ] = None
    named_outputs: Annotated[
        _Texts, Option("--named-output", metavar="NAME PATH", help="An output for mr.emit.")
    ] = None
    limit: Annotated[
        int | None, Option(metavar="N", help="Read only the first N records of each input.")
    ] = None
    until: Annotated[
        _Text, Option(metavar="STEP", help="Run only up to this step, whose pairs are the output.")
    ] = None
    columns: Annotated[
        _Text, Option(metavar="A,B", help="Read only these columns of CSV, JSON or Parquet.")
    ] = None
    format: Annotated[
        _Text,
        Option(
            metavar="F",
            help="The input's format: lines, whole, csv, json, jsonl, parquet, records, pairs, "
            "bytes or tar.",
        ),
    ] = None
    encoding: Annotated[
        _Text, Option(metavar="E", help="The encoding of text input, if it is not UTF-8.")
    ] = None
    encoding_errors: Annotated[
        _Text,
        Option(metavar="E", help="What to do with bytes that do not decode, such as replace."),
    ] = None
    delimiter: Annotated[
        _Text, Option(metavar="C", help="The character between CSV cells. \\t is a tab.")
    ] = None
    quoting: Annotated[
        _Text, Option(metavar="Q", help="How CSV cells hold quotes: double, backslash or none.")
    ] = None
    column_names: Annotated[
        _Text, Option(metavar="A,B", help="The columns of CSV files that have no header.")
    ] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether CSV files begin with a header.")
    ] = None
    skip_rows: Annotated[
        int | None, Option(metavar="N", help="Lines to skip at the top of each file.")
    ] = None
    record_size: Annotated[
        int | None, Option(metavar="N", help="Bytes per record, for the records format.")
    ] = None
    output_format: Annotated[
        _Text,
        Option(
            metavar="F",
            help="The output's format: text, jsonl, csv, parquet, pairs, raw, tar or files.",
        ),
    ] = None
    compression: Annotated[
        _Text, Option(metavar="C", help="Compress the output with gzip or zstd.")
    ] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier output.")] = False
    partition_output_by: Annotated[
        _Text, Option(metavar="A,B", help="Write rows to folders named after these columns.")
    ] = None
    overwrite_partitions: Annotated[
        bool, Option("--overwrite-partitions", help="Replace only the partitions that it writes.")
    ] = False
    max_file_size: Annotated[
        _Text, Option(metavar="SIZE", help="Start another output file near this size.")
    ] = None
    rows_per_file: Annotated[
        int | None, Option(metavar="N", help="Give each output file but the last this many rows.")
    ] = None
    formulas: Annotated[
        _Text,
        Option(metavar="HOW", help="CSV cells that a spreadsheet runs: refuse, escape or keep."),
    ] = None
    cache: Annotated[
        _Text,
        Option(metavar="PATH", help="Keep tasks' results here, and reuse those that are there."),
    ] = None
    refresh: Annotated[bool, Option("--refresh", help="Replace what the cache has.")] = False
    scratch: Annotated[
        _Text, Option(metavar="PATH", help="Where working data goes, if not beside the output.")
    ] = None
    params: Annotated[
        _Texts, Option("--param", metavar="K=V", help="A string that tasks find in mr.params.")
    ] = None
    files: Annotated[
        _Texts,
        Option(
            "--file", metavar="PATH", help="A file or folder to put in each task's working folder."
        ),
    ] = None
    requirements: Annotated[
        _Texts,
        Option(
            "--requirement", metavar="PACKAGE", help="A package for pip to install for the tasks."
        ),
    ] = None
    requirements_from: RequirementsFile = None
    find_links: FindLinks = None
    reducers: Annotated[
        int | None, Option(metavar="N", help="The number of reduce tasks, and so of parts.")
    ] = None
    parallelism: Parallelism = None
    split_size: Annotated[
        _Text, Option(metavar="SIZE", help="Input per map task, such as 64Mi.")
    ] = None
    queue: Annotated[_Text, Option(metavar="NAME", help="Submit the pods to this Kueue queue.")] = (
        None
    )
    env: Annotated[
        _Texts, Option("--env", metavar="K=V", help="An environment variable for the tasks.")
    ] = None
    secrets: Annotated[
        _Texts,
        Option("--secret", metavar="NAME", help="A Secret whose keys become the pods' variables."),
    ] = None
    image: Annotated[_Text, Option("--image", metavar="IMAGE", help="The pods' worker image.")] = (
        None
    )
    gpus: Annotated[
        int | None, Option(metavar="N", min=0, help="The NVIDIA GPUs of each map pod.")
    ] = None
    memory: Memory = None
    timeout: Timeout = None
    max_attempts: MaxAttempts = None
    skip_bad_records: SkipBadRecords = None
    mapper: Annotated[_Text, Option(metavar="CMD", help="A Hadoop Streaming mapper.")] = None
    combiner: Annotated[_Text, Option(metavar="CMD", help="A Hadoop Streaming combiner.")] = None
    reducer: Annotated[_Text, Option(metavar="CMD", help="A Hadoop Streaming reducer.")] = None
    settings: Annotated[_Texts, Option("-D", metavar="K=V", help="A Hadoop setting.")] = None
    spec: Annotated[
        Path | None,
        Option(metavar="FILE", help="A YAML file of any spec fields. Flags override it."),
    ] = None


def with_job_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each field of `JobFlags` in place of the command's first parameter."""
    shared = inspect.signature(JobFlags).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        command(JobFlags(**{name: values.pop(name) for name in shared}), **values)

    parameters = [*shared.values(), *own]
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered


class JobCommand(TyperCommand):
    """A command that takes `JobFlags`, and rewrites the flags that typer cannot parse.

    It joins each `NAME PATH` into one word, and turns every kind of input into an `--input`, so
    that the inputs keep their order.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for flag, joined in (("--named-input", "--input"), ("--named-output", "--named-output")):
            while flag in args[:-2]:
                at = args.index(flag)
                name, path = args[at + 1 : at + 3]
                if name.startswith("-") or path.startswith("-"):
                    ctx.fail(f"{flag} takes a name and a path.")
                args[at : at + 3] = [f"{joined}={name}{NAME_MARK}{path}"]
        args[:] = [word for arg in args for word in _split_flag(arg, "--inputs-from")]
        while "--inputs-from" in args[:-1]:
            at = args.index("--inputs-from")
            args[at : at + 2] = [f"--input={LIST_MARK}{NAME_MARK}{args[at + 1]}"]
        ctx.allow_extra_args = True
        if extra := super().parse_args(ctx, args):
            ctx.fail(f"Unexpected {extra[0]!r}. Give each input its own -i, and quote a glob.")
        return []


def _split_flag(word: str, flag: str) -> list[str]:
    return word.split("=", 1) if word.startswith(f"{flag}=") else [word]
