# UserError: SystemExit: no API key…async_exit.py:9
import asyncio
import sys

import podreduce as mr


async def sign_in():
    sys.exit("no API key")


async def ask(path, line):
    await asyncio.gather(sign_in())


job = mr.Job(map=mr.concurrent(ask, 2))
