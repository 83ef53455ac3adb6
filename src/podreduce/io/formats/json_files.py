"""The format `json`: JSON Lines, the elements of one array, or values that span several lines."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, Literal

from podreduce.common.progress import Place
from podreduce.errors import BadRecord
from podreduce.io.formats import lines, text
from podreduce.io.formats.compression import slices
from podreduce.io.formats.faults import BadInput, check_record_size
from podreduce.io.formats.file import File
from podreduce.io.formats.json_blocks import JsonParser
from podreduce.io.formats.names import format_of
from podreduce.io.formats.records import Batch

_SPACE = re.compile(r"[ \t\r\n]*")
_MARGIN = 32  # a number or an escape that ends this near the text's end may be cut short
_decode = json.JSONDecoder().raw_decode


def cuts(file: File, wanted: Sequence[int]) -> Sequence[int]:
    return lines.cuts(file, wanted) if _layout(file) == "lines" else []


def read_json(file: File) -> Iterator[Batch | BadRecord]:
    layout = _layout(file) if file.piece.is_whole else "lines"
    if layout == "lines":
        yield from lines.read_jsonl(file)
        return
    scanner, values, first, began = _Scanner(file), [], 1, 0
    chosen = JsonParser(file).chosen
    for value in scanner.elements() if layout == "array" else scanner.values():
        values.append(value)
        if scanner.position - began >= text.BLOCK_BYTES:
            yield Batch(repeat(file.path), chosen(values), Place(file.path, "item", first))
            values, first, began = [], first + len(values), scanner.position
    if values:
        yield Batch(repeat(file.path), chosen(values), Place(file.path, "item", first))


def _content(file: File) -> Iterator[bytes]:
    """Yields the file's bytes. It avoids splitting lines, as an array may be one huge line."""
    if file.source.skip_rows:
        return text.without_lines(text.head_blocks(file), file.source.skip_rows)
    chunks = file.content() if file.piece.is_whole else file.onward(0, 0)
    return slices(text.prepared(chunks, file), text.BLOCK_BYTES)


def _layout(file: File) -> Literal["lines", "array", "values"]:
    """Detects the layout from the first line's two ends and from the character after that line."""
    if file.source.format_is_guessed and format_of(file.piece.url) == "jsonl":
        return "lines"
    first = last = following = b""
    line_has_ended = False
    for chunk in _content(file):
        chunk = chunk if first else chunk.lstrip()
        first = first or chunk[:1]
        if not line_has_ended:
            line, *rest = text.LINE_END.split(chunk, 1)
            last, line_has_ended, chunk = line.rstrip()[-1:] or last, bool(rest), b"".join(rest)
        if following := chunk.lstrip()[:1]:
            break
    if first == b"[":
        return "lines" if last == b"]" and following not in b",]}" else "array"
    continues = (last in b"{[,:" and following != b"{") or following in (b",", b"}")
    return "values" if first == b"{" and continues else "lines"


class _Scanner:
    """Parses one value at a time, and holds little more text than that value's."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._chunks = text.decoded(_content(file), file.source)
        self._text, self._at = "", 0
        self._dropped = 0  # characters before `_text`
        self._line = file.source.skip_rows + 1  # at the start of `_text`

    @property
    def position(self) -> int:
        return self._dropped + self._at

    def values(self) -> Iterator[Any]:
        while self._peek():
            yield self._value()

    def elements(self) -> Iterator[Any]:
        sign = self._take("[")
        if self._peek() == "]":
            sign = self._take("]")
        while sign != "]":
            yield self._value()
            sign = self._take(",]")
        if self._peek():
            raise self._fault(self._at, "text follows the array")

    def _peek(self) -> str:
        """Returns the next character that is not a space, or "" at the end."""
        while True:
            spaces = _SPACE.match(self._text, self._at)
            self._at = spaces.end() if spaces else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _take(self, signs: str) -> str:
        if not (sign := self._peek()) or sign not in signs:
            why = f"expected {' or '.join(signs)}" if sign else "the file is truncated"
            raise self._fault(self._at, why)
        self._at += 1
        return sign

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _decode(self._text, self._at)
                if end + _MARGIN < len(self._text) or not self._read_more():
                    self._at = end
                    return value
            except json.JSONDecodeError as error:
                is_cut = error.pos + _MARGIN > len(self._text) or self._text[error.pos] == '"'
                if not (is_cut and self._read_more()):
                    raise self._fault(error.pos, error.msg) from None
            except (RecursionError, ValueError) as error:
                raise self._fault(self._at, str(error)) from None

    def _read_more(self) -> bool:
        """Doubles the unread text, so that a long value is parsed only a few times."""
        unread = self._text[self._at :]
        check_record_size(len(unread), self._file.path, "make its records an array's elements")
        more = ""
        while len(more) <= len(unread) and (chunk := next(self._chunks, None)) is not None:
            more += chunk
        if not more:
            return False
        self._line += self._text.count("\n", 0, self._at)
        self._text, self._at, self._dropped = unread + more, 0, self.position
        if text.UNDECODED in more:
            where = self._where(self._text.index(text.UNDECODED))
            raise BadInput(text.undecodable(more, where, self._file.source).message)
        return True

    def _where(self, at: int) -> str:
        return Place(self._file.path, "line", self._line + self._text.count("\n", 0, at)).describe()

    def _fault(self, at: int, why: str) -> BadInput:
        return BadInput(f"{self._where(at)}: this is not valid JSON: {why}")
