import pytest

from podreduce.shuffle import core
from tests.shuffle import reference


@pytest.fixture
def on_both_cores():
    """Calls a function with the C core and then with the reference, and returns both results."""

    def call(function):
        with pytest.MonkeyPatch.context() as patch:
            with_c = function()
            for name in reference.__all__:
                patch.setattr(core, name, getattr(reference, name))
            return with_c, function()

    return call
