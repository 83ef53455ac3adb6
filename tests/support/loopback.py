"""A small HTTP server on loopback, for a test to stand in for a service."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    client_port: int


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # hang up after this much of the body
    is_chunked: bool = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), body, self.client_address[1])
        answer = self.server.answer(request)
        self.close_connection = answer is None or answer.cut_at is not None
        if answer is not None:
            self.send_response_only(answer.status)
            size, body = {"Content-Length": len(answer.body)}, answer.body
            if answer.is_chunked:
                size, body = (
                    {"Transfer-Encoding": "chunked"},
                    b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body),
                )
            for name, value in (size | answer.headers).items():
                self.send_header(name, value)
            if self.close_connection:  # or the next request would race with the closing
                self.send_header("Connection", "close")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body[: answer.cut_at])

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = respond

    def handle(self):
        try:
            super().handle()
        except OSError:
            self.close_connection = True  # the client hung up first


@contextmanager
def serving(answer, tls=None):
    """Yields the URL. `answer(request)` returns an `Answer`, or None to hang up without one."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer = answer
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
