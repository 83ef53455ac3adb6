"""The port by which a pod says that it has calls to share."""

import socket

from podreduce.worker import readiness


def test_the_port_is_closed_while_calls_are_offered_but_only_after_a_first_probe(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setattr(readiness, "READINESS_PORT", port)
    monkeypatch.setattr(readiness, "_LEAST_READY_SECONDS", 0)
    pod = readiness.Readiness()

    def is_ready_after(is_offering):
        pod.announce(is_offering)
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    offers = [True, True, True, False, True]
    assert [is_ready_after(each) for each in offers] == [True, False, False, True, False]
