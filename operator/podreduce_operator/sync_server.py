"""Runs beside the bundled store, and writes its disk's cache out whenever a commit asks.

SeaweedFS confirms a write before that has happened, and cannot be told to wait for its index.
"""

import ctypes
import os
import signal
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8334


class SyncServer(ThreadingHTTPServer):
    """An HTTP server that calls `syncfs` on the store's volume for each POST."""

    def __init__(self, folder: str, address: tuple[str, int]) -> None:
        self.volume = os.open(folder, os.O_RDONLY)
        super().__init__(address, _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: SyncServer
    timeout = 30

    def do_POST(self) -> None:
        has_failed = ctypes.CDLL(None).syncfs(self.server.volume)
        self.send_response(
            HTTPStatus.INTERNAL_SERVER_ERROR if has_failed else HTTPStatus.NO_CONTENT
        )
        self.end_headers()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    SyncServer(sys.argv[1], ("", PORT)).serve_forever()
