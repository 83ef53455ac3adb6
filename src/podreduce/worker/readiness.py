"""How a pod tells the master that it has calls to share: by failing its readiness probe.

The master reads only pods, and a pod has no right to change itself. But the kubelet reports whether
a port is open. It is open unless the task offers calls, so a healthy pod causes no warning. A pod
that has not yet been ready looks the same as one that offers, so it is first ready for a moment.
"""

import socket
import time
from contextlib import suppress

from podreduce.spec.protocol import READINESS_PORT

_LEAST_READY_SECONDS = 1.2  # the times in a pod's status are whole seconds


class Readiness:
    """The port that the probe connects to."""

    def __init__(self) -> None:
        self._socket = socket.socket()
        self._is_open = False
        self._first_probed: float | None = None
        with suppress(OSError):  # a sidecar has the port, and so the pod never offers
            dual = socket.has_dualstack_ipv6()
            family = socket.AF_INET6 if dual else socket.AF_INET
            self._socket = socket.create_server(
                ("", READINESS_PORT), family=family, dualstack_ipv6=dual
            )
            self._socket.setblocking(False)
            self._is_open = True

    def announce(self, is_offering: bool) -> None:
        with suppress(OSError):
            while self._is_open:
                self._socket.accept()[0].close()
                self._first_probed = self._first_probed or time.monotonic()
        if not self._first_probed or time.monotonic() < self._first_probed + _LEAST_READY_SECONDS:
            return
        if is_offering == self._is_open:
            # Closing would not do, since the task's process has the socket too.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RD) if is_offering else self._socket.listen()
                self._is_open = not is_offering
