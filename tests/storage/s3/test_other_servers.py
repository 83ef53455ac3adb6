"""The short form of `make compat`: the store's tests, on other servers."""

import os
import subprocess
import sys

import pytest

from tests.support.readme import ROOT

TESTS = ["tests/storage/test_stores.py", "tests/cli/doctor/test_store.py"]


@pytest.mark.store
@pytest.mark.parametrize("server", ["minio", "garage"])
def test_on(server):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "store"]
    ran = subprocess.run(
        [*command, *TESTS],
        env=os.environ | {"PODREDUCE_TEST_S3": server},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout[-5000:]
