import pytest

from podreduce.cli.dashboard import slow
from podreduce.cli.dashboard.site import open_site
from tests.support.browser import open_browser
from tests.support.dashboard import serving, texts


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch, tmp_path):
    """So that no test reaches the cluster of someone's own kubeconfig."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(slow, "WAIT_SECONDS", 30)


@pytest.fixture(scope="session")
def browser():
    with open_browser() as chrome:
        yield chrome


@pytest.fixture
def url(browser):
    with serving(open_site(None, None, None)) as url:
        yield url
        browser.get("about:blank")


@pytest.fixture
def look(browser, url):
    def at(selector, page="job", key="out", query=""):
        browser.get(f"{url}{page}?in=local&job={key}{query}" if page else url)
        return texts(browser, selector)

    return at
