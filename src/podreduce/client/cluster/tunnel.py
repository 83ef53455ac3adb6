"""A loopback port that leads to a pod's port through the API server, like kubectl's."""

import select
import socket
import ssl
import threading
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

import certifi
from websocket import ABNF, WebSocket, WebSocketException, create_connection

from podreduce.client.cluster.api import KubeClient, path_in
from podreduce.errors import JobError

_PROTOCOL = "v4.channel.k8s.io"
_DATA, _ERROR = b"\0", b"\1"  # each frame starts with its channel
_CHUNK_BYTES = 256 << 10
_SILENCE_SECONDS = 60


class Tunnel:
    """A port-forward to one pod, which listens on loopback at `url`.

    Each connection gets its own websocket, so a retry recovers from a dropped one or a new pod.
    """

    def __init__(self, api: KubeClient, namespace: str, pod: str, port: int) -> None:
        self._api = api
        self._path = path_in(namespace, "pods", pod, "portforward")
        self._port = port
        self._require_permission(namespace, pod)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes the thread that accepts
        self._listener.close()

    def _require_permission(self, namespace: str, pod: str) -> None:
        """Fails early, since a later refusal would look like an outage and be retried."""
        try:
            self._api.call("GET", self._path)
        except JobError as error:  # a user who has the right is told to ask for a websocket
            if error.reason == "Forbidden":
                raise JobError(
                    error.reason,
                    f"You may not port-forward to the bundled store's pod {namespace}/{pod}. "
                    "The chart's `submitters` may.",
                ) from None

    def _accept(self) -> None:
        with suppress(OSError):  # closed
            while True:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        # Whatever breaks here, the store's client sees its connection close and tries again.
        with connection, suppress(WebSocketException, OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            websocket = _open_websocket(self._api.configuration, f"{self._path}?ports={self._port}")
            with closing(websocket.sock or connection) as remote:
                _relay(connection, websocket, remote)


def _open_websocket(cluster: Any, path: str) -> WebSocket:
    tls = {
        "cert_reqs": ssl.CERT_REQUIRED if cluster.verify_ssl else ssl.CERT_NONE,
        "ca_certs": cluster.ssl_ca_cert or certifi.where(),
        "certfile": cluster.cert_file,
        "keyfile": cluster.key_file,
        "server_hostname": cluster.tls_server_name,
    }
    proxy = urlsplit(cluster.proxy or "")
    return create_connection(
        "ws" + cluster.host.removeprefix("http").rstrip("/") + path,
        timeout=_SILENCE_SECONDS,
        # Asking for the credentials each time refreshes a token that has expired.
        header={each["key"]: each["value"] for each in cluster.auth_settings().values()},
        subprotocols=[_PROTOCOL],
        sslopt={name: value for name, value in tls.items() if value is not None},
        http_proxy_host=proxy.hostname,
        http_proxy_port=proxy.port,
        http_no_proxy=(cluster.no_proxy or "").split(","),
    )


def _relay(local: socket.socket, websocket: WebSocket, remote: socket.socket) -> None:
    """Copies bytes both ways, and blocks while a side is slow.

    The client library's own relay would buffer without limit.
    """
    unannounced = {_DATA, _ERROR}  # a channel's first frame only names the port
    while True:
        decrypted = isinstance(remote, ssl.SSLSocket) and remote.pending()
        ready = [remote] if decrypted else select.select([local, remote], [], [])[0]
        if remote in ready:
            opcode, frame = websocket.recv_data(control_frame=True)
            channel = frame[:1]
            if opcode in (ABNF.OPCODE_PING, ABNF.OPCODE_PONG):
                continue
            if opcode == ABNF.OPCODE_BINARY and channel in unannounced:
                unannounced.remove(channel)
            elif opcode == ABNF.OPCODE_BINARY and channel == _DATA:
                local.sendall(frame[1:])
            else:
                return
        elif data := local.recv(_CHUNK_BYTES):
            websocket.send_binary(_DATA + data)
        else:
            return
