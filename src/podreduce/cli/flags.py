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
    Option("--namespace", "-n", metavar="NAME", help="The default comes from the kubeconfig."),
]
Context = Annotated[str | None, Option(metavar="NAME", help="Of the kubeconfig.")]
Wait = Annotated[bool, Option("--wait", help="Follow the job to its end, and exit as it did.")]
Json = Annotated[bool, Option("--json", help="Print the job's status as JSON.")]
Parallelism = Annotated[int | None, Option(metavar="N", help="Most tasks at once.")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="Each task's limit, such as 512Mi.")]
MaxAttempts = Annotated[int | None, Option(metavar="N", help="How often one task may fail.")]
SkipBadRecords = Annotated[
    int | None, Option(metavar="N", help="How many records that always fail may be skipped.")
]

NAME_MARK = "\0"  # between an input's name and its path; no argument can hold it

_Text = str | None
_Texts = list[str] | None


@dataclass(frozen=True)
class JobFlags:
    """What `run` and `submit` take."""

    job: Annotated[
        Path | None, Argument(metavar="JOB", help="A Python file, or a manifest (.yaml).")
    ] = None
    inputs: Annotated[
        _Texts, Option("--input", "-i", metavar="PATH", help="A file, folder or glob. Repeatable.")
    ] = None
    named_input: Annotated[
        _Text, Option(metavar="NAME PATH", help="An input with a map function of its own.")
    ] = None
    output: Annotated[
        _Text, Option("--output", "-o", metavar="PATH", help="A folder, local or s3://.")
    ] = None
    format: Annotated[
        _Text, Option(metavar="F", help="lines, whole, csv, jsonl, parquet, records or pairs.")
    ] = None
    encoding: Annotated[_Text, Option(metavar="E", help="Of text input, if not UTF-8.")] = None
    output_format: Annotated[
        _Text, Option(metavar="F", help="text, jsonl, parquet, pairs or raw.")
    ] = None
    compression: Annotated[_Text, Option(metavar="C", help="Of the output: gzip or zstd.")] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier output.")] = False
    params: Annotated[_Texts, Option("--param", metavar="K=V", help="For mr.params.")] = None
    files: Annotated[
        _Texts, Option("--file", metavar="PATH", help="Put in each task's working folder.")
    ] = None
    requirements: Annotated[
        _Texts, Option("--requirement", metavar="PACKAGE", help="For pip to install.")
    ] = None
    reducers: Annotated[int | None, Option(metavar="N", help="The number of parts.")] = None
    parallelism: Parallelism = None
    split_size: Annotated[
        _Text, Option(metavar="SIZE", help="Input per map task, such as 64Mi.")
    ] = None
    memory: Memory = None
    max_attempts: MaxAttempts = None
    skip_bad_records: SkipBadRecords = None
    mapper: Annotated[_Text, Option(metavar="CMD", help="A Hadoop Streaming mapper.")] = None
    combiner: Annotated[_Text, Option(metavar="CMD", help="A Hadoop Streaming combiner.")] = None
    reducer: Annotated[_Text, Option(metavar="CMD", help="A Hadoop Streaming reducer.")] = None
    settings: Annotated[_Texts, Option("-D", metavar="K=V", help="A Hadoop setting.")] = None
    spec: Annotated[
        Path | None, Option(metavar="FILE", help="YAML with any other field. Flags win.")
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
    """Turns `--named-input NAME PATH` into an `--input`, because the order of inputs counts."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        while "--named-input" in args[:-2]:
            at = args.index("--named-input")
            name, path = args[at + 1 : at + 3]
            if name.startswith("-") or path.startswith("-"):
                ctx.fail("--named-input takes a name and a path.")
            args[at : at + 3] = ["--input", f"{name}{NAME_MARK}{path}"]
        ctx.allow_extra_args = True
        if extra := super().parse_args(ctx, args):
            ctx.fail(f"Unexpected {extra[0]!r}. Give each input its own -i, and quote a glob.")
        return []
