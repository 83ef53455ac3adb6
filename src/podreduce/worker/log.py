"""An attempt's output, kept to a bounded size."""

_HEAD_BYTES = 128 << 10
_TAIL_BYTES = 384 << 10


class BoundedLog:
    """Keeps the start, where a task says what it is doing, and the end, where it fails."""

    def __init__(self) -> None:
        self.written = 0
        self._kept = bytearray()

    def write(self, data: bytes) -> None:
        self.written += len(data)
        self._kept += data
        del self._kept[_HEAD_BYTES : max(_HEAD_BYTES, len(self._kept) - _TAIL_BYTES)]

    def content(self) -> bytes:
        dropped = self.written - len(self._kept)
        gap = f"\n[{dropped:,} bytes left out]\n".encode() if dropped else b""
        return bytes(self._kept[:_HEAD_BYTES] + gap + self._kept[_HEAD_BYTES:])
