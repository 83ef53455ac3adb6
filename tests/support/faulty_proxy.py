"""A proxy in front of S3 that fails on demand.

A fault is a function of `forward`, which passes the request on and returns the real answer.
"""

import threading
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

from tests.support.loopback import Answer


class FaultyProxy:
    def __init__(self, port):
        self.seen = []
        self._port = port
        self._planned = []
        self._lock = threading.Lock()

    def inject(self, *faults, on=""):
        """Each fault meets one request whose "METHOD path" holds `on`."""
        with self._lock:
            self._planned += [(on, fault) for fault in faults]

    @property
    def is_spent(self):
        return not self._planned

    def handle(self, request):
        line = f"{request.method} {request.path}"
        with self._lock:
            self.seen.append(request)
            plan = next((plan for plan in self._planned if plan[0] in line), None)
            if plan:
                self._planned.remove(plan)
        return (plan[1] if plan else no_fault)(lambda: self._forward(request))

    def _forward(self, request):
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=60)) as connection:
            connection.request(request.method, request.path, request.body, request.headers)
            response = connection.getresponse()
            headers = {name.title(): value for name, value in response.getheaders()}
            headers.pop("Transfer-Encoding", None)
            return Answer(response.status, response.read(), headers)


def no_fault(forward):
    return forward()


def hang_up(forward):
    return None


def lose_answer(forward):
    forward()


def cut_at(size):
    return lambda forward: replace(forward(), cut_at=size)


def answer(status, body=b"", headers=None):
    return lambda forward: Answer(status, body, headers or {})


def error(status, code, headers=None):
    body = f"<Error><Code>{code}</Code><Message>Injected.</Message></Error>"
    return answer(status, body.encode(), headers)
