"""The messages that a local run sends to its fork server, as lines of JSON."""

from msgspec import Struct

# What an attempt sends back in place of a report, by whether it has calls to share.
OFFERS = {False: b"withdrawn", True: b"offered"}


class ServerSetup(Struct, frozen=True):
    """The first message, which configures the server."""

    folder: str  # for the attempts' own folders


class ForkRequest(Struct, frozen=True):
    """A request to start or to stop one attempt."""

    uid: str
    environment: dict[str, str] | None  # None asks to stop the attempt
