"""Letting jobs go when their namespace is deleted, or the operator's own.

Kubernetes deletes the operator's Role along with the jobs, and a finalizer that is still there by
then would hold the namespace for ever. A Role can allow reading its namespace but not listing it,
which kopf needs for a watch: hence the polling.
"""

import asyncio
from collections.abc import Mapping

from podreduce_operator.api import Api, ApiError
from podreduce_operator.loop import JobLoop
from podreduce_operator.settings import ChartSettings
from podreduce_operator.timing import Timing


async def guard_namespaces(
    loops: Mapping[str, JobLoop], api: Api, settings: ChartSettings, timing: Timing
) -> None:
    async def check(namespace: str) -> None:
        if await _is_being_deleted(api, namespace):
            for loop in loops.values():
                if namespace in (loop.job.namespace, settings.namespace):
                    loop.abandon()

    while True:
        await asyncio.sleep(timing.namespace_check)
        if occupied := {loop.job.namespace for loop in loops.values() if not loop.is_abandoned}:
            await asyncio.gather(*map(check, occupied | {settings.namespace}))


async def _is_being_deleted(api: Api, namespace: str) -> bool:
    try:
        return "deletionTimestamp" in (await api.get(f"/api/v1/namespaces/{namespace}"))["metadata"]
    except ApiError:
        return False
