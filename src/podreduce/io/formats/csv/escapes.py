"""Recognising MySQL's backslash escapes where they would be misread.

Inside quotes, `quoting: backslash` reads them. Outside quotes, a backslash may as well be the end
of a Windows path, so an escaped delimiter or line break shows only as a row of the wrong width.
"""

import re
from collections.abc import Sequence

from podreduce.io.formats.records import Source

_ENDS_IN_AN_ESCAPE = re.compile(r"(?<!\\)(\\\\)*\\(\r\n?|\n)\Z")
UNQUOTED_ADVICE = (
    "a backslash seems to escape a delimiter or a line break outside quotes, as in MySQL's "
    "exports; export it with ENCLOSED BY '\"' and set `quoting` to backslash, or if backslashes "
    "are plain text, set `quoting` to double or none"
)
QUOTED_ADVICE = (
    "a backslash seems to escape the line breaks in a cell, as in MySQL's exports; set `quoting` "
    "to backslash, or if backslashes are plain text, to double"
)


def may_have_escapes(source: Source) -> bool:
    return source.quoting in (None, "backslash")


def is_continued(line: str) -> bool:
    return line.rstrip("\r\n").endswith("\\") and _ENDS_IN_AN_ESCAPE.search(line) is not None


def explains_wrong_width(row: Sequence[str], line_above: str, own_line: str) -> bool:
    has_escaped_delimiter = any(is_continued(f"{cell}\n") for cell in row[:-1])
    return has_escaped_delimiter or is_continued(line_above) or is_continued(own_line)
