"""The operator's process."""

import asyncio

from aiohttp import web

from podreduce_operator.api import Api, login
from podreduce_operator.logs import configure_logs
from podreduce_operator.server import application
from podreduce_operator.settings import ChartSettings
from podreduce_operator.timing import Timing
from podreduce_operator.watch import Watcher


async def serve(settings: ChartSettings) -> None:
    async with Api(login) as api:
        watcher = Watcher(api, settings, Timing())
        runner = web.AppRunner(application(watcher.loops, settings.namespaces), access_log=None)
        await runner.setup()
        await web.TCPSite(runner, port=settings.port).start()
        try:
            await watcher.run()
        finally:
            await runner.cleanup()


if __name__ == "__main__":
    settings = ChartSettings.from_environment()
    configure_logs(settings.log_level)
    asyncio.run(serve(settings))
