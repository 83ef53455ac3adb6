"""An attempt's output, kept to a bounded size with any cut marked."""

import re

_HEAD_BYTES = 128 << 10
_TAIL_BYTES = 384 << 10
_GAP = re.compile(rb"\n\[([\d,]+) bytes left out\]\n")


class BoundedLog:
    """A log that keeps its start, where a task says what it does, and its end, where it fails."""

    def __init__(self) -> None:
        self.written = 0
        self._kept = bytearray()

    def write(self, data: bytes) -> None:
        self.written += len(data)
        self._kept += data
        del self._kept[_HEAD_BYTES : max(_HEAD_BYTES, len(self._kept) - _TAIL_BYTES)]

    def content(self) -> bytes:
        kept = bytes(self._kept)
        return _joined(kept[:_HEAD_BYTES], self.written - len(kept), kept[_HEAD_BYTES:])


def abridged(log: str, most_bytes: int) -> str:
    """The start and the end of a log, which may have been cut before."""
    head, gap, tail = _parts(log)
    if len(head) + len(tail) <= most_bytes:
        return log
    start = head[: most_bytes // 4]
    end = (tail if gap else head)[len(start) - max(1, most_bytes) :]
    left_out = len(head) + gap + len(tail) - len(start) - len(end)
    return _joined(start, left_out, end).decode(errors="replace")


def since(log: str, offset: int) -> tuple[str, int]:
    """What follows the first `offset` bytes that the attempt printed, and the offset after it."""
    head, gap, tail = _parts(log)
    tail_start = len(head) + gap
    unseen_gap = min(gap, max(0, tail_start - offset))
    new = _joined(head[offset:], unseen_gap, tail[max(0, offset - tail_start) :])
    return new.decode(errors="replace"), max(offset, tail_start + len(tail))


def _joined(head: bytes, gap: int, tail: bytes) -> bytes:
    return head + (f"\n[{gap:,} bytes left out]\n".encode() if gap else b"") + tail


def _parts(log: str) -> tuple[bytes, int, bytes]:
    head, *rest = _GAP.split(log.encode(), maxsplit=1)
    return (head, int(rest[0].replace(b",", b"")), rest[1]) if rest else (head, 0, b"")
