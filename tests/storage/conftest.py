import pytest

from tests.support.faulty_proxy import FaultyProxy
from tests.support.loopback import serving
from tests.support.recorder import Recorder


@pytest.fixture
def proxy(s3_server):
    proxy = FaultyProxy(s3_server.port)
    with serving(proxy.handle) as url:
        proxy.settings = {**s3_server.settings, "AWS_ENDPOINT_URL": url}
        yield proxy


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("podreduce.storage.backoff._FIRST_PAUSE_SECONDS", 0.002)


@pytest.fixture
def recorder():
    recorder = Recorder()
    with serving(recorder) as recorder.url:
        yield recorder
