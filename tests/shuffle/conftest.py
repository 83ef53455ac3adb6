import importlib
import os

import pytest

from podreduce.shuffle import core as chosen
from podreduce.shuffle import pure


@pytest.fixture
def native():
    try:
        return importlib.import_module("podreduce.shuffle._native")
    except ModuleNotFoundError:
        if os.environ.get("CI"):
            raise
        pytest.skip("the compiled core is not built")


@pytest.fixture
def use_core(monkeypatch):
    def use(module):
        for name in pure.__all__:
            monkeypatch.setattr(chosen, name, getattr(module, name))
        return module

    return use


@pytest.fixture(params=["native", "pure"])
def core(request, use_core):
    return use_core(pure if request.param == "pure" else request.getfixturevalue("native"))
