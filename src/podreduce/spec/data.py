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

from podreduce.spec.base import Model, exactly_one_rule, require_exactly_one, rules
from podreduce.urls import in_utf8, with_s3_scheme

InputFormat = Literal["lines", "whole", "csv", "json", "jsonl", "parquet", "records", "pairs"]
OutputFormat = Literal["text", "jsonl", "parquet", "pairs", "raw"]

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
)

_S3_FOLDER = r"^s3a?://[^/]+/+[^/].*$"


def _normalized(path: str) -> str:
    path = with_s3_scheme(path)
    if re.match(r"\w+://", path) and not re.match("s3://[^/]", path):
        raise ValueError(f"{path!r} is neither s3://BUCKET/... nor a local path")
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
    if not folder or re.fullmatch("s3://[^/]+", folder):
        raise ValueError(f"name a folder below {path}, such as {folder}/results")
    return folder


# Pods share no disk, so the API server accepts only S3 for these. A local run takes any folder.
Folder = Annotated[
    Location, AfterValidator(_folder), Field(json_schema_extra={"pattern": _S3_FOLDER})
]


class Input(Model):
    model_config = ConfigDict(json_schema_extra=rules(exactly_one_rule("path", "text")))

    path: Location | None = None
    """A file, a folder or a glob. Below it, names that start with `_` or `.` are passed over."""
    text: str | None = Field(default=None, max_length=256 * 1024)
    """Small inline input, in place of `path`."""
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
    """Rows to pass over at the top of each file, such as a title above a CSV header."""
    record_size: int | None = Field(default=None, ge=1)
    """Bytes per record, for the `records` format."""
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
        require_exactly_one(self, "path", "text")
        return self

    @model_validator(mode="after")
    def _names_its_columns(self) -> Self:
        if self.header is False and not self.column_names:
            raise ValueError("files with no header need columnNames")
        if len(set(self.column_names)) < len(self.column_names):
            raise ValueError("columnNames holds one name twice")
        return self


class Output(Model):
    path: Folder
    """The folder that gets `part-00000`... and `_SUCCESS`."""
    format: OutputFormat = "text"
    """How pairs are written."""
    compression: Literal["gzip", "zstd"] | None = None
    """How each part is compressed."""
    overwrite: bool = False
    """Replace an earlier job's output there, once this job has succeeded."""


class Storage(Model):
    secret_name: str = "podreduce-storage"
    """A Secret of `AWS_*` variables. Empty: use the pod's own identity, such as IRSA."""
    scratch: Folder | None = None
    """Where working data goes. The default is `_podreduce/` beside the output folder."""
    staged: Folder | None = None
    """Where `submit` put local files, below `<scratch>/staged/`. It is deleted with the job."""

    def scratch_root(self, output: str) -> str:
        return self.scratch or posixpath.join(posixpath.dirname(output), "_podreduce")
