"""The dashboard's HTTP server.

It acts with the user's credentials, so it must answer only that user. It listens on loopback,
requires a random token in the path, and checks the `Host` header against DNS rebinding.
"""

import re
import secrets
from collections.abc import Callable
from contextlib import closing, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from podreduce.cli.dashboard.pages import Pages, Response
from podreduce.cli.dashboard.site import open_site
from podreduce.errors import JobError

_ADDRESS = "127.0.0.1"
# Any other name may be a web page's own, pointed at this machine. A tunnel may change the port.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def serve(
    target: str | None,
    *,
    namespace: str | None,
    context: str | None,
    port: int,
    on_ready: Callable[[str], None],
) -> None:
    """Serve until interrupted. `on_ready` gets the address to open; port 0 picks a free one.

    `target` is a cluster job's name or a local run's output. None shows the namespace's jobs
    and the runs whose output is in the current folder.
    """
    with (
        closing(open_site(target, namespace, context)) as site,
        Server(Pages(site), port) as server,
    ):
        on_ready(server.url)
        server.serve_forever()


class Server(ThreadingHTTPServer):
    """An HTTP server on loopback, whose `url` holds the secret token."""

    def __init__(self, pages: Pages, port: int) -> None:
        self.pages = pages
        # In the path and not in a cookie, which a browser would send to every port of this host.
        self.token = secrets.token_urlsafe(16)
        try:
            super().__init__((_ADDRESS, port), _Handler)
        except (OSError, OverflowError) as error:
            raise JobError("CannotListen", f"Cannot listen on port {port}: {error}") from None

    @property
    def url(self) -> str:
        return f"http://{_ADDRESS}:{self.server_port}/{self.token}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        response = self._answer()
        self.send_response(response.status)
        self.send_header("Content-Type", f"{response.content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(response.body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # the tab was closed
            self.end_headers()
            self.wfile.write(response.body)

    def _answer(self) -> Response:
        if not _OWN_HOST.fullmatch(self.headers.get("Host", "")):
            return _refusal("The dashboard answers only as 127.0.0.1 or localhost.")
        path, _, query = self.path.partition("?")
        prefix = f"/{self.server.token}/"
        if not secrets.compare_digest(path[: len(prefix)].encode(), prefix.encode()):
            return _refusal("Open the whole address that `podreduce dashboard` printed.")
        return self.server.pages.answer(path.removeprefix(prefix), dict(parse_qsl(query)))

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, since every path holds the token."""


def _refusal(message: str) -> Response:
    return Response(message.encode(), "text/plain", HTTPStatus.FORBIDDEN)
