"""What a local run and its fork server say to each other."""

from pathlib import Path

from msgspec import Struct


class ForkRequest(Struct, frozen=True):
    uid: str
    environment: dict[str, str] | None  # None asks to stop the attempt


def report_file(folder: Path, uid: str) -> Path:
    return folder / f"{uid}.json"
