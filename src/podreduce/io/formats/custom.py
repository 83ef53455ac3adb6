"""Calling a step's `write`, which makes a part in a format of the user's own."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

from podreduce.errors import JobError
from podreduce.shuffle import Values

Write = Callable[[Iterator[tuple[Any, Any]], BinaryIO], object]

_CHUNK_BYTES = 1 << 20


class CustomEncoder:
    """An encoder that calls the user's `write` function.

    `write` gets a real temporary file, since libraries seek in their file or use its descriptor.
    """

    def __init__(self, write: Write, spill_dir: str) -> None:
        self.records = 0
        self._write = write
        self._spill_dir = spill_dir

    def chunks(self, pairs: Iterable[tuple[Any, Any]], chunk_bytes: int = 0) -> Iterator[bytes]:
        remaining, faults = iter(pairs), list[Exception]()

        def counted() -> Iterator[tuple[Any, Any]]:
            try:
                for pair in remaining:
                    self.records += 1
                    yield pair
            except Exception as fault:  # `write` may catch it, and continue with too few pairs
                faults.append(fault)
                raise

        with tempfile.NamedTemporaryFile(dir=self._spill_dir) as written:
            with open(written.name, "w+b") as file:  # which `write` may close
                self._write(Values(counted().__next__), file)  # which refuses a second pass
            for fault in faults:
                raise fault
            if list(islice(remaining, 1)):
                raise JobError(
                    "CodeError",
                    f"write returned after {self.records:,} pairs, so the rest would be lost. It "
                    "must go through all its pairs, and write them to the file that it is given.",
                )
            if not written.file.seek(0, 2):
                raise JobError("CodeError", "write wrote nothing to the file that it is given.")
            written.seek(0)
            yield from iter(partial(written.read, _CHUNK_BYTES), b"")
