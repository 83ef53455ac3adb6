"""What a local run and its fork server say to each other."""

from msgspec import Struct


class ServerSetup(Struct, frozen=True):
    """The first request."""

    folder: str  # for the attempts' own folders


class ForkRequest(Struct, frozen=True):
    uid: str
    environment: dict[str, str] | None  # None asks to stop the attempt
