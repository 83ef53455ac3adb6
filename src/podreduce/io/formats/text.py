"""From a piece's bytes to blocks of whole lines, and from those to text.

A line belongs to the piece in which it begins. So a reader skips the partial line at its piece's
start, and reads past the piece's end to finish its last line. Lines are found before decoding, and
encodings in which that is unsafe, such as UTF-16, are converted to UTF-8 first.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from podreduce.errors import BadRecord
from podreduce.io.formats.compression import slices
from podreduce.io.formats.faults import BadInput, check_record_size
from podreduce.io.formats.file import File
from podreduce.io.formats.records import Source
from podreduce.io.formats.signatures import HEAD_BYTES, require_text

BLOCK_BYTES = 1 << 17  # small enough for a block's records to stay in the processor's cache
WINDOW_BYTES = 1 << 20  # each call of pyarrow costs as much as parsing 100 kB
LINE_END = re.compile(rb"\r\n?|\n")

# Bytes that do not decode are marked with lone surrogates, which no decoded text holds. That
# way a block is decoded in one call, and yet only the records with such bytes are bad.
UNDECODED = "\udbff"
_MARK = "podreduce-mark"
_FIRST_MARKED_BYTE = 0xD800

# In these a byte below 128 is always that ASCII character, so lines can be found undecoded.
_ASCII_SUPERSETS = re.compile(r"utf-8(-sig)?|ascii|iso8859-\d+|cp125\d")


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return UNDECODED + chr(_FIRST_MARKED_BYTE + error.object[error.start]), error.end


codecs.register_error(_MARK, _mark)


def has_ascii_line_ends(source: Source) -> bool:
    return _ASCII_SUPERSETS.fullmatch(_encoding(source)) is not None


def decode(data: bytes | bytearray, source: Source) -> str:
    """Decodes bytes that came through `prepared`."""
    if has_ascii_line_ends(source):
        return data.decode(_encoding(source), _errors(source))
    return data.decode("utf-8", "surrogatepass")


def valid_utf8(data: bytes, source: Source) -> bytes | None:
    """Returns the same text as UTF-8, or None if some bytes do not decode."""
    if data.isascii():
        return data
    try:
        if _encoding(source) != "utf-8":
            return decode(data, source).encode()
        data.decode()
    except UnicodeError:
        return None
    return data


def decoded(chunks: Iterable[bytes], source: Source) -> Iterator[str]:
    """Like `decode`, for chunks that may end inside a character."""
    if has_ascii_line_ends(source):
        return codecs.iterdecode(chunks, _encoding(source), _errors(source))
    return codecs.iterdecode(chunks, "utf-8", "surrogatepass")


def undecodable(text: str, where: str, source: Source) -> BadRecord:
    byte = ord(text[text.index(UNDECODED) + 1]) - _FIRST_MARKED_BYTE
    return BadRecord(
        where,
        f"byte 0x{byte:02x} is not valid {source.encoding}; "
        "set `encoding` to the file's, such as cp1252 or utf-16",
    )


def prepared(chunks: Iterable[bytes], file: File) -> Iterator[bytes]:
    """Checks that a file's bytes are text, drops the BOM, and converts to UTF-8 if necessary.

    `chunks` must begin at the start of the file.
    """
    head, chunks = _peeked(chunks)
    require_text(head[:HEAD_BYTES], file.path, _encoding(file.source))
    if not has_ascii_line_ends(file.source):
        head, chunks = _peeked(_as_utf8(chain([head], chunks), file))
    return chain([head.removeprefix(codecs.BOM_UTF8)], chunks)


def _peeked(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head, chunks = b"", iter(chunks)
    while len(head) < HEAD_BYTES and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head, chunks


def encode(text: str, source: Source) -> bytes:
    """The reverse of `decode`."""
    return text.encode(_encoding(source) if has_ascii_line_ends(source) else "utf-8", "replace")


def piece_blocks(file: File, for_arrow: bool = False) -> tuple[int, Iterator[bytes]]:
    """Returns the offset of the first line that begins in the piece, and blocks of those lines."""
    piece, size = file.piece, WINDOW_BYTES if for_arrow else BLOCK_BYTES
    if piece.is_whole:
        return 0, line_blocks(prepared(file.content(), file), file.path, size)
    require_text(file.head, file.path, _encoding(file.source))
    if piece.start == 0:
        chunks = _through_line(file.onward(0, piece.end), piece.end - 1)
        head, chunks = _peeked(chunks)
        return 0, line_blocks(chain([head.removeprefix(codecs.BOM_UTF8)], chunks), file.path, size)
    # The line that holds the byte before `start` is an earlier piece's.
    start = piece.start - 1
    chunks = _keeping_crlf_whole(file.onward(start, piece.end))
    for chunk in chunks:
        ending = LINE_END.search(chunk)
        start += ending.end() if ending else len(chunk)
        if start >= piece.end:
            break
        if ending:
            rest = chain([chunk[ending.end() :]], chunks)
            return start, line_blocks(_through_line(rest, piece.end - 1 - start), file.path, size)
    return start, iter(())


def head_blocks(file: File) -> Iterator[bytes]:
    """Yields the file's lines from its start, whatever the piece, fetching them as needed."""
    chunks = file.content() if file.compression else file.onward(0, 0)
    return line_blocks(prepared(chunks, file), file.path)


def line_blocks(
    chunks: Iterable[bytes], path: str, block_bytes: int = BLOCK_BYTES
) -> Iterator[bytes]:
    """Yields the same bytes in blocks that end at line endings."""
    held: list[bytes] = []
    size = 0
    for chunk in _keeping_crlf_whole(slices(chunks, block_bytes)):
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
        first_ending = LINE_END.search(chunk) if end else None
        size += first_ending.start() if first_ending else len(chunk)
        check_record_size(size, path, "if it is not made of lines, set `format` or use `read`")
        if end:
            held.append(chunk[:end])
            block, held, size = b"".join(held), [], len(chunk) - end
            yield block
        held.append(chunk[end:])
    if size:
        yield b"".join(held)


def in_windows(blocks: Iterable[bytes], offset: int) -> Iterator[bytes]:
    """Regroups lines into one block for each window of `WINDOW_BYTES` in which any line begins.

    `offset` is where the first line begins. Windows are fixed ranges of the file, so the blocks do
    not depend on how the file is split or how its bytes arrive.
    """
    held: list[bytes] = []
    room = WINDOW_BYTES - offset % WINDOW_BYTES
    for block in blocks:
        while len(block) >= room:
            ending = LINE_END.search(block, room - 1)
            end = ending.end() if ending else len(block)
            yield b"".join([*held, block[:end]])
            held, block, room = [], block[end:], WINDOW_BYTES - (end - room) % WINDOW_BYTES
        if block:
            held.append(block)
            room -= len(block)
    if held:
        yield b"".join(held)


def count_lines(chunks: Iterable[bytes]) -> int:
    return sum(
        chunk.count(b"\n") + (chunk.count(b"\r") - chunk.count(b"\r\n") if b"\r" in chunk else 0)
        for chunk in _keeping_crlf_whole(chunks)
    )


def without_lines(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    while count and (block := next(blocks, None)):
        lines = block.splitlines(keepends=True)
        if rest := b"".join(lines[count:]):
            yield rest
        count = max(0, count - len(lines))
    yield from blocks


def offset_after_lines(file: File, count: int) -> int:
    blocks = line_blocks(file.onward(0, 0), file.path)
    lines = chain.from_iterable(block.splitlines(keepends=True) for block in blocks)
    return sum(map(len, islice(lines, count)))


def _encoding(source: Source) -> str:
    return codecs.lookup(source.encoding).name.removesuffix("-sig")


def _errors(source: Source) -> str:
    return _MARK if source.encoding_errors == "strict" else source.encoding_errors


def _as_utf8(chunks: Iterable[bytes], file: File) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, file.source.encoding, _errors(file.source)):
            yield text.encode("utf-8", "surrogatepass")
    except UnicodeError as error:
        raise BadInput(f"{file.path}: {error}; check `encoding`") from None


def _keeping_crlf_whole(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in chunks:
        chunk = held + chunk
        chunk, held = (chunk[:-1], b"\r") if chunk.endswith(b"\r") else (chunk, b"")
        if chunk:
            yield chunk
    if held:
        yield held


def _through_line(chunks: Iterable[bytes], offset: int) -> Iterator[bytes]:
    """Yields the bytes up to the end of the line that holds byte `offset`."""
    for chunk in _keeping_crlf_whole(chunks):
        if ending := LINE_END.search(chunk, max(offset, 0)):
            yield chunk[: ending.end()]
            return
        yield chunk
        offset -= len(chunk)
