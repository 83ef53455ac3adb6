"""The names of input and output files, and what a name says about the file's content."""

import posixpath
import re
from urllib.parse import unquote

from podreduce.common.urls import without_query

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

# What podreduce puts in an output folder, besides the data.
REPLACING = ".podreduce-replacing"
LEASE_PREFIX = "_claim-"
_OURS = re.compile(r"(?i)_SUCCESS|_history\.json|_podreduce|\.podreduce.*")
_LEASE = re.compile(rf"{LEASE_PREFIX}.*-[0-9a-f]{{16}}")
_MARKERS = re.compile(
    r"""(?x)
    # Hadoop, Spark, Databricks, Impala, Parquet and table formats
    _SUCCESS\..* | _temporary | _started_\d+ | _committed_(vacuum)?\d+
    | _(common_|spark_)?metadata | _impala_insert_staging | _delta_log | _symlink_format_manifest
    | \..*\.crc | \.hoodie.* | \.(hive|spark)-staging.* | _.*_\$folder\$
    # Desktops and programmers' tools
    | __MACOSX | \._.* | \.DS_Store | __pycache__ | \.ipynb_checkpoints | \.venv
    | \.git(ignore|attributes|keep|modules)?"""
)
_PART_OF_A_JOB = re.compile(r"part-(\w-)?\d{5}|\d{6}_\d")

_COMPRESSIONS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".bz2": "bzip2",
    ".xz": "xz",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".lz4": "lz4",
    ".deflate": "deflate",
}
_FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".pairs": "pairs",
    **dict.fromkeys((".tar", ".tgz", ".tbz2", ".txz"), "tar"),
}
_PART_NAME = re.compile(
    r"([^./\\=\0][^/\\=\0]*=[^/\\=\0]*/)*"  # the folders of a partition
    r"part-[0-9]{5,}(-[0-9]{5})?(\.parquet|(\.jsonl|\.pairs|\.csv|\.tar)?(\.gz|\.zst)?)"
)


def compression_of(url: str) -> str | None:
    return _COMPRESSIONS.get(posixpath.splitext(without_query(url))[1].lower())


def extension_of(url: str) -> str:
    """Returns the extension in lower case, ignoring compression: `a.CSV.gz` gives `.csv`."""
    url = without_query(url)
    if compression_of(url):
        url = posixpath.splitext(url)[0]
    return posixpath.splitext(url)[1].lower()


def format_of(url: str) -> str:
    return _FORMATS.get(extension_of(url), "lines")


def part_name(
    index: int,
    format: str,
    compression: str | None,
    parts: int = 1,
    file: int | None = None,
    suffix: str = "",
) -> str:
    digits = max(5, len(str(parts - 1)))  # so that names sort as the parts do
    name = f"part-{index:0{digits}}" + ("" if file is None else f"-{file:05}")
    if format == "parquet":  # compressed inside
        return f"{name}.parquet"
    name += f".{format}" if format in ("jsonl", "pairs", "csv", "tar") else suffix
    return name + {None: "", "gzip": ".gz", "zstd": ".zst"}[compression]


def is_ours(name: str) -> bool:
    """Whether podreduce reserves this name in an output folder."""
    return _OURS.fullmatch(name) is not None or name.lower().startswith(LEASE_PREFIX)


def is_lease(name: str) -> bool:
    return _LEASE.fullmatch(name) is not None


def is_part_name(name: str) -> bool:
    return _PART_NAME.fullmatch(name) is not None


def is_part_of_a_job(path: str) -> bool:
    """Whether the file is named as podreduce, Spark, Hadoop or Hive name an output's parts."""
    return _PART_OF_A_JOB.match(posixpath.basename(path)) is not None


def is_marker(name: str) -> bool:
    """Whether a file or a folder of this name is some tool's metadata, and never holds records."""
    return any(pattern.fullmatch(name) for pattern in (_OURS, _LEASE, _MARKERS))


def is_hidden_name(name: str) -> bool:
    """Whether the name is unlikely to hold records. Unlike a marker, it might be a user's data."""
    return name.startswith(".") or name in ("_logs", "_tmp")


def folder_columns(path: str) -> dict[str, str | None]:
    """Returns the partition columns in Hive-style folder names such as `year=2024`."""
    columns = {}
    for folder in without_query(path).split("/")[:-1]:
        if is_column_folder(folder):
            name, value = folder.split("=", 1)
            columns[unquote(name)] = None if value == HIVE_NULL else unquote(value)
    return columns


def is_column_folder(name: str) -> bool:
    return "=" in name and not name.startswith(("=", "."))
