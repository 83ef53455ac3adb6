"""What a local run and its fork server say to each other."""

from msgspec import Struct


class ForkRequest(Struct, frozen=True):
    uid: str
    environment: dict[str, str] | None  # None asks to stop the attempt
