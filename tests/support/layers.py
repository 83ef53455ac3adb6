"""Tests that need a server or a cluster skip without one, except in CI."""

import os

import pytest


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
