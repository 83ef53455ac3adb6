"""Refusing placeholders for data: Git LFS and git-annex pointers, and web servers' error pages.

A failed download or an incomplete clone leaves such a file under the data's name. Read as lines, it
would give a wrong result and no error.
"""

import re

from podreduce.common.urls import is_web
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.file import File
from podreduce.io.formats.names import compression_of, extension_of, format_of

_LARGEST_POINTER = 1024
_POINTERS = {
    "a Git LFS pointer; fetch the data with `git lfs pull`": re.compile(
        rb"version https://\S+/spec/v1\r?\n(ext-.*\n)*oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*"
    ),
    "a git-annex pointer; fetch the data with `git annex get`": re.compile(
        rb"(\.\./)*(\.git)?/annex/objects/\S+--\S+\s*"
    ),
}
_PAGE = re.compile(
    rb"""(?xis) (\xef\xbb\xbf)? \s* (<\?xml[^>]*> \s* | <!--.*?--> \s*)*+
    ( <!doctype\s+html | <html[\s>] | <head[\s>] | <Error>\s*<Code> )"""
)
_PAGE_EXTENSIONS = (".html", ".htm", ".xhtml", ".shtml", ".php", ".asp", ".aspx", ".jsp", ".xml")
_ANY_TEXT = ("lines", "whole", "bytelines", "file", "records", "bytes")  # these can take a page


def require_data(file: File) -> None:
    if file.piece.file_size <= _LARGEST_POINTER:
        for what, pattern in _POINTERS.items():
            if pattern.fullmatch(file.head):
                raise BadInput(f"{file.path} is not the data but {what}")
    if not _may_be_a_page(file) and _PAGE.match(file.head):
        is_open = file.source.format_is_guessed and not _is_named_as_data(file)
        advice = "; if that page is the input, set `format` to lines or whole" if is_open else ""
        raise BadInput(
            f"{file.path} is not the data but an HTML or XML page, as a server sends to ask for a "
            f"sign-in or to refuse a download{advice}"
        )


def _may_be_a_page(file: File) -> bool:
    url, source = file.piece.url, file.source
    if source.format not in _ANY_TEXT:
        return False
    if _is_named_as_data(file):  # only an explicit `format` on a stored file overrides that
        return source.format in ("lines", "whole") and not (is_web(url) or source.format_is_guessed)
    return extension_of(url) in _PAGE_EXTENSIONS or not source.format_is_guessed


def _is_named_as_data(file: File) -> bool:
    url = file.piece.url
    is_text_download = is_web(url) and extension_of(url) == ".txt"
    return bool(is_text_download or compression_of(url) or format_of(url) != "lines")
