"""Where a job reads, writes and keeps its working data."""

import codecs
import posixpath
import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from podreduce.common.urls import (
    hub_path,
    in_utf8,
    is_hub,
    is_read_only,
    is_web,
    shown_url,
    with_s3_scheme,
    without_queries,
)
from podreduce.spec.base import Model, Quantity, exactly_one_rule, require_exactly_one, rules
from podreduce.spec.names import STORAGE_SECRET
from podreduce.spec.quantity import to_bytes

InputFormat = Literal[
    "lines", "whole", "csv", "json", "jsonl", "parquet", "records", "pairs", "bytes", "tar"
]
OutputFormat = Literal["text", "jsonl", "parquet", "pairs", "raw", "csv", "tar", "files"]

# The fields of an input that say how to read it. Each is also a flag, and an option of `job.run`.
READING_OPTIONS = (
    "format",
    "encoding",
    "encoding_errors",
    "delimiter",
    "quoting",
    "column_names",
    "header",
    "skip_rows",
    "record_size",
    "columns",
    "limit",
)

_S3_FOLDER = r"^s3a?://[^/]+/+[^/].*$"


def _normalized(path: str) -> str:
    path = with_s3_scheme(path)
    if is_hub(path):
        hub_path(path)
    elif re.match(r"\w+://", path) and not re.match("(s3|https?)://[^/]", path):
        raise ValueError(
            f"{without_queries(path)!r} is neither s3://BUCKET/..., https://..., "
            "hf://datasets/... nor a local path"
        )
    if is_web(path) and not re.match(
        r"\w+://([^/?#]*@)?(\[[^]]*\]|[^:/?#]+)(:\d*)?([/?#]|$)", path
    ):
        raise ValueError(f"{shown_url(path)!r} has no valid host and port")
    return path


def _is_utf8(path: object) -> object:
    if isinstance(path, str) and in_utf8(path) != path:
        raise ValueError(f"{in_utf8(path)} is not UTF-8; rename it, or name a folder above it")
    return path


Location = Annotated[
    str,
    Field(min_length=1, max_length=2048),
    BeforeValidator(_is_utf8),
    AfterValidator(_normalized),
]


def _folder(path: str) -> str:
    folder = path.rstrip("/")
    if is_read_only(path):
        raise ValueError(f"{shown_url(path)!r} is on a web server, so it can only be an input")
    if not folder or re.fullmatch("s3://[^/]+", folder):
        raise ValueError(f"name a folder below {path}, such as {folder}/results")
    return folder


# Pods share no disk, so the API server accepts only S3 for these. A local run takes any folder.
Folder = Annotated[
    Location, AfterValidator(_folder), Field(json_schema_extra={"pattern": _S3_FOLDER})
]


class Input(Model):
    """One input of a job: where its files are, and how to read them."""

    model_config = ConfigDict(
        json_schema_extra=rules(exactly_one_rule("path", "text", "pathsFrom"))
    )

    path: Location | None = None
    """A file, folder, glob, web address or `hf://` path. Hidden files in it are left out."""
    text: str | None = Field(default=None, max_length=256 * 1024)
    """Small inline input, in place of `path`."""
    paths_from: Location | None = None
    """A file that lists the input's files, one path a line, in place of `path`."""
    alias: str | None = None
    """What `map` and messages call `path`. `submit` sets it for a local file that it uploads."""
    name: str | None = Field(default=None, min_length=1, max_length=100)
    """The input's name, which chooses its function when `map` is a dict."""
    format: InputFormat | None = None
    """How to cut the files into records. By default it follows their extension."""
    encoding: str = "utf-8"
    """The encoding of text files, as Python names it."""
    encoding_errors: str = "strict"
    """What to do with bytes that do not decode, as Python names it."""
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    """The character between CSV cells. By default it is found from the header."""
    quoting: Literal["double", "backslash", "none"] | None = None
    """How CSV cells hold quotes: doubled, after a backslash as in Spark, or as plain text."""
    column_names: list[str] = []
    """The columns of CSV files that have no header. With `header: true`, they replace it."""
    header: bool | None = None
    """Whether CSV files begin with a header. By default, a first row like data is refused."""
    skip_rows: int = Field(default=0, ge=0)
    """Rows to skip at the top of each file, such as a title above a CSV header."""
    record_size: int | None = Field(default=None, ge=1)
    """Bytes per record, for the `records` format."""
    columns: list[str] = []
    """The only columns to read, of CSV, JSON or Parquet."""
    limit: int | None = Field(default=None, ge=1)
    """Read only this many records from the input's start."""
    near: dict[str, str] = {}
    """Labels of the nodes that this input's map pods prefer."""

    @field_validator("encoding")
    @classmethod
    def _is_a_text_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"Python knows no text encoding {encoding!r}") from None
        return encoding

    @field_validator("encoding_errors")
    @classmethod
    def _is_an_error_handler(cls, handler: str) -> str:
        try:
            codecs.lookup_error(handler)
        except LookupError:
            raise ValueError(f"{handler!r} is not one of strict, replace, ignore...") from None
        return handler

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        require_exactly_one(self, "path", "text", "pathsFrom")
        return self

    @model_validator(mode="after")
    def _names_its_columns(self) -> Self:
        if self.header is False and not self.column_names:
            raise ValueError("files with no header need columnNames")
        if len(set(self.column_names)) < len(self.column_names):
            raise ValueError("columnNames holds one name twice")
        self.columns = list(dict.fromkeys(self.columns))
        return self


class _AnyOutput(Model):
    path: Folder
    """The folder that gets `part-00000`... and `_SUCCESS`."""
    compression: Literal["gzip", "zstd"] | None = None
    """How each part is compressed."""
    partition_by: list[Annotated[str, Field(pattern=r"^[^.]")]] = Field(default=[], max_length=8)
    """Columns whose values become folders, as in `lang=en/part-00000`. For jsonl and parquet."""
    overwrite_partitions: bool | None = None
    """Replace only the partitions that this job writes, and keep the others."""
    max_file_size: Quantity | None = None
    """A task starts another file when one is about this large."""
    rows_per_file: int | None = Field(default=None, ge=1)
    """Every file but the last has exactly this many rows, whatever the tasks were."""
    formulas: Literal["refuse", "escape", "keep"] | None = None
    """What to do with a CSV cell that a spreadsheet would run. The default is to refuse it."""

    def check_shape(self, format: OutputFormat) -> None:
        if self.partition_by and format not in ("jsonl", "parquet"):
            raise ValueError(f"partitionBy needs the output format jsonl or parquet, not {format}")
        if len(set(self.partition_by)) < len(self.partition_by):
            raise ValueError("partitionBy holds one column twice")
        if self.overwrite_partitions and not self.partition_by:
            raise ValueError("overwritePartitions needs partitionBy (--partition-output-by)")
        if self.max_file_size is not None and to_bytes(self.max_file_size) < 1024:
            raise ValueError("maxFileSize must be at least 1Ki")
        if self.rows_per_file and (self.max_file_size or self.partition_by):
            raise ValueError("rowsPerFile goes with neither maxFileSize nor partitionBy")
        if format == "files" and (self.compression or self.max_file_size or self.rows_per_file):
            raise ValueError(
                "the format files writes each value as it is, so it takes no compression, "
                "maxFileSize or rowsPerFile"
            )


class Output(_AnyOutput):
    """The job's main output: its folder, and how pairs are written there."""

    format: OutputFormat = "text"
    """How pairs are written."""
    overwrite: bool = False
    """Replace an earlier job's output there, once this job has succeeded."""


class NamedOutput(_AnyOutput):
    """A further output, which `job.also` or `mr.emit` writes to."""

    format: OutputFormat | None = None
    """How pairs are written. The format and the compression default to the main output's."""
    overwrite: bool | None = None
    """Replace an earlier job's output there. The default is the main output's choice."""

    def beside(self, main: Output) -> Output:
        """This output, with the settings that it leaves out taken from the main output."""
        inherited = main.model_dump(include={"format", "compression", "overwrite", "formulas"})
        if self.format == "files":
            del inherited["compression"]
        return Output.model_validate(inherited | self.to_fields())


class Cache(Model):
    """A folder in which jobs keep the results of tasks for reuse."""

    path: Folder
    """The folder that keeps the results of tasks for later jobs."""
    refresh: bool = False
    """Ignore what the cache has, and replace it."""
    keep_finished: bool = False
    """Also reuse the journalled calls of a function whose code has changed."""
    keep_days: int = Field(default=14, ge=1)
    """A job that succeeds removes the entries that nothing has used for this long."""


class Storage(Model):
    """The store's credentials, and the place for working data."""

    secret_name: str = STORAGE_SECRET
    """A Secret of `AWS_*` variables. Empty: use the pod's own identity, such as IRSA."""
    scratch: Folder | None = None
    """Where working data goes. The default is `_podreduce/` beside the output folder."""
    staged: Folder | None = None
    """Where `submit` put local files, below `<scratch>/staged/`. It is deleted with the job."""

    def scratch_root(self, output: str) -> str:
        return self.scratch or posixpath.join(posixpath.dirname(output), "_podreduce")
