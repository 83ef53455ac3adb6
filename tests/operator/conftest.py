import asyncio
import inspect

import pytest

from tests.operator.rig import Rig


@pytest.fixture
def rig():
    return Rig()


def pytest_pyfunc_call(pyfuncitem):
    """Runs an `async def` test inside its rig."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    parameters = inspect.signature(pyfuncitem.obj).parameters
    arguments = {name: pyfuncitem.funcargs[name] for name in parameters}

    async def run():
        async with arguments["rig"]:
            await pyfuncitem.obj(**arguments)

    asyncio.run(run())
    return True
