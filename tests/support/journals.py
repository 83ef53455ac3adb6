"""Journals that do not depend on how fast this machine is."""

from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from podreduce.worker.journal import budget, journal, outbox


@contextmanager
def journalling_every_call():
    """However fast the function is. Each call also gets a segment of its own."""
    with (
        mock.patch.object(budget, "_FIRST_SECONDS", 1e6),
        mock.patch.object(journal, "SLOW_SECONDS", 0),
        mock.patch.object(outbox, "_FILE_BYTES", 0),
    ):
        yield


def journal_files(folder):
    return sorted(path for path in Path(folder).glob("**/journals/*/**/*") if path.is_file())


def damage(path, dice):
    data = bytearray(path.read_bytes())
    if not data or (how := dice.choice(["delete", "cut", "flip"])) == "delete":
        return path.unlink()
    data[dice.randrange(len(data))] ^= 1
    return path.write_bytes(data[: len(data) // 2] if how == "cut" else data)
