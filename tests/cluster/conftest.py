"""Tests on the development cluster. Those that leave it undisturbed run side by side."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.jobs import Cluster
from tests.support.cluster import require_cluster

_AT_ONCE = 5


@pytest.fixture
def cluster():
    require_cluster()
    with Cluster() as made:
        yield made


@pytest.fixture(scope="module")
def side_by_side(request):
    """Starts all of the module's selected tests, which take `cluster` and parameters only."""
    require_cluster()
    tests = [item for item in request.session.items if item.parent is request.node]
    pool = ThreadPoolExecutor(_AT_ONCE)
    yield {test: pool.submit(_run, test) for test in tests}
    pool.shutdown(cancel_futures=True)


def _run(test):
    with Cluster() as cluster:
        test.obj(cluster, **(test.callspec.params if hasattr(test, "callspec") else {}))


def pytest_pyfunc_call(pyfuncitem):
    if started := pyfuncitem.funcargs.get("side_by_side"):
        started[pyfuncitem].result()
        return True
    return None


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.match("cluster/test_release.py"))  # it uninstalls
