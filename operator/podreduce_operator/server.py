"""`/healthz` for the kubelet and `/metrics` for Prometheus."""

from collections.abc import Mapping

import prometheus_client
from aiohttp import web

from podreduce_operator import metrics
from podreduce_operator.loop import JobLoop


def application(loops: Mapping[str, JobLoop], namespaces: list[str]) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        stuck = [
            f"{loop.job.namespace}/{loop.job.name}" for loop in loops.values() if loop.is_stuck
        ]
        if stuck:
            return web.Response(status=503, text=f"stuck: {', '.join(stuck)}\n")
        return web.Response(text="ok\n")

    async def measurements(_: web.Request) -> web.Response:
        jobs = [loop.job for loop in loops.values()]
        metrics.count_jobs(namespaces, ((job.namespace, job.status) for job in jobs if job.status))
        headers = {"Content-Type": prometheus_client.CONTENT_TYPE_LATEST}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/metrics", measurements)])
    return app
