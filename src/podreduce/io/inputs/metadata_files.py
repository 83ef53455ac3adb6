"""Leaving out the files that describe a dataset or an export, such as a README or a manifest.

A file is left out where it is certain that it holds no records. Where that is unclear, the job is
refused, since either guess could silently give a wrong result.
"""

import posixpath
import re

from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.names import extension_of, format_of
from podreduce.io.formats.records import Piece, Source
from podreduce.io.inputs.braces import expanded
from podreduce.io.inputs.listing import shown_path

# Hugging Face, Kaggle, Frictionless Data, DynamoDB, S3 Inventory, Athena, and lists of checksums.
_WRITTEN_BY_TOOLS = re.compile(
    r"""(?x) dataset_(infos?|dict)\.json | dataset-metadata\.json | datapackage\.json
    | manifest-(summary|files)\.(json|md5|checksum) | manifest\.checksum | .*\.(csv|txt)\.metadata
    | (MD5|SHA\d+)SUMS(\.txt)?"""
)
# A collection of documents may hold such a file as one more of them.
_USUAL_NAMES = re.compile(
    r"""(?xi) (readme|licen[cs]e|citation)(\.(md|rst|txt|cff))?
    | .*manifest | (.*[-_.])?manifest\.(json|csv|txt|ya?ml)"""
)
_FLAG = re.compile(r"_[A-Z_]+|(?i:_(readme|licen[cs]e|manifest|metadata|schema)\b.*)")
_DOCUMENT_EXTENSIONS = (".md", ".markdown", ".rst")
_TEXT_FORMATS = ("lines", "whole", "bytelines")


def without_metadata_files(source: Source, files: list[Piece]) -> tuple[list[Piece], list[str]]:
    """The files that are data, and the names of the others. A file that the path names is data."""
    if source.is_list:
        return files, []
    suspects = _markers_among(files, takes_any_kind := source.format in ("file", "bytes"))
    if not takes_any_kind:
        suspects |= {
            f for f in files if _is_written_by_a_tool(f) or _USUAL_NAMES.fullmatch(_name(f))
        }
    if suspects:
        named = set(map(posixpath.basename, expanded(source.path)))
        suspects = {file for file in suspects if _name(file) not in named}
    others = [file for file in files if file not in suspects]
    if not (suspects and others):
        return files, []
    left_out = {file for file in suspects if _is_metadata(source, file, suspects, others)}
    shown = sorted(shown_path(source, file.url) for file in left_out)
    return [file for file in files if file not in left_out], shown


def _markers_among(files: list[Piece], takes_any_kind: bool) -> set[Piece]:
    """`_a9Xk.json` among other JSON files is data. `_READY`, or `_stats.json` among CSV, is not."""
    marked = {file for file in files if _name(file).startswith("_")}
    usual = {_kind_of(file) for file in files if file not in marked} if marked else set()
    return {
        file
        for file in marked
        if _FLAG.fullmatch(_name(file)) or not (takes_any_kind or _kind_of(file) in usual)
    }


def _kind_of(file: Piece) -> str:
    return extension_of(file.url) if (format := format_of(file.url)) == "lines" else _family(format)


def _is_metadata(source: Source, file: Piece, suspects: set[Piece], others: list[Piece]) -> bool:
    format = _family(source.format or format_of(others[0].url))
    is_text = format in _TEXT_FORMATS
    is_marked = _name(file).startswith("_")
    if (
        is_marked
        or _is_written_by_a_tool(file)
        or (not is_text and _family(format_of(file.url)) != format)
    ):
        return True
    if not file.size or source.path.endswith("/**"):
        return False
    if is_text and any(extension_of(other.url) in _DOCUMENT_EXTENSIONS for other in others):
        return False
    if is_text and any(map(_is_written_by_a_tool, suspects)):
        return True
    raise BadInput(
        f"{shown_path(source, file.url)} may describe the data beside it, and not be part of it; "
        "choose the files with a glob, or end the input's path with /** to read it too"
    )


def _family(format: str) -> str:
    return "json" if format == "jsonl" else format


def _is_written_by_a_tool(file: Piece) -> bool:
    return _WRITTEN_BY_TOOLS.fullmatch(_name(file)) is not None


def _name(file: Piece) -> str:
    return posixpath.basename(file.url)
