"""`/healthz` for the kubelet and `/metrics` for Prometheus."""

from collections import Counter
from collections.abc import Mapping
from typing import get_args

import prometheus_client
from aiohttp import web

from podreduce.spec.status import Phase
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
        counts = Counter((job.namespace, job.status.phase) for job in jobs if job.status)
        for namespace in namespaces:
            for phase in get_args(Phase):
                metrics.JOBS.labels(namespace, phase).set(counts[namespace, phase])
        headers = {"Content-Type": prometheus_client.CONTENT_TYPE_LATEST}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/metrics", measurements)])
    return app
