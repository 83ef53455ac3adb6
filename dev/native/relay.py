"""Runs a server that prints its loopback address, and opens that port in another network too.

Usage: relay.py PID COMMAND..., where PID is a process in that network.
"""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

_NETWORK = 0x40000000  # CLONE_NEWNET


def listen_beside(pid: str, port: int) -> socket.socket:
    """This moves the calling thread there for good. The socket stays there in any thread."""
    with open(f"/proc/{pid}/ns/net") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _NETWORK):
            raise OSError(os.strerror(ctypes.get_errno()))
    return socket.create_server(("127.0.0.1", port))


def pump(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def relay(listener: socket.socket, port: int) -> None:
    with suppress(ConnectionRefusedError):  # the server has ended
        while True:
            outer, inner = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for ends in ((outer, inner), (inner, outer)):
                threading.Thread(target=pump, args=ends, daemon=True).start()


def main(pid: str, *command: str) -> int:
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert server.stdout
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: server.terminate())
    line = server.stdout.readline()
    if line.startswith("http://") and (port := urlsplit(line.strip()).port):
        try:
            with ThreadPoolExecutor(1) as mover:
                listener = mover.submit(listen_beside, pid, port).result()
            threading.Thread(target=relay, args=(listener, port), daemon=True).start()
        except OSError as error:
            print(f"The page opens only inside the cluster's network: {error}", file=sys.stderr)
    print(line, end="", flush=True)
    shutil.copyfileobj(server.stdout, sys.stdout)
    return server.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
