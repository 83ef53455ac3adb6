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


@pytest.fixture(scope="session")
def _started():
    """The outcome of each test that has been handed to a thread."""
    return {}


@pytest.fixture
def side_by_side(request, _started):
    """Starts all selected tests of this one's group, which take `cluster` and parameters only."""
    require_cluster()
    if request.node not in _started:
        pool = ThreadPoolExecutor(_AT_ONCE)
        request.session.addfinalizer(lambda: pool.shutdown(cancel_futures=True))
        for test in request.session.items:
            if _group(test) == _group(request.node):
                _started[test] = pool.submit(_run, test)
    return _started[request.node]


def _group(test):
    """Groups run one after another, in the order of these numbers."""
    if test.path.match("cluster/test_system_faults.py"):
        return 2
    if "side_by_side" in getattr(test, "fixturenames", ()):
        return 1
    return 3 if test.path.match("cluster/test_release.py") else 0  # it uninstalls


def _run(test):
    with Cluster() as cluster:
        test.obj(cluster, **(test.callspec.params if hasattr(test, "callspec") else {}))


def pytest_pyfunc_call(pyfuncitem):
    if started := pyfuncitem.funcargs.get("side_by_side"):
        started.result()
        return True
    return None


def pytest_collection_modifyitems(items):
    # These files have the longest waits, which other tests can fill if they come later.
    first = ("cluster/test_jobs.py", "cluster/test_pod_faults.py")
    items.sort(key=lambda item: (_group(item), not any(map(item.path.match, first))))
