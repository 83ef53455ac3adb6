"""Leaving the cluster: no finalizer stays behind, and no task pod. The chart's pre-delete hook.

Jobs and their working data are kept, so a later install resumes them.
"""

import asyncio
import contextlib
import logging
from http import HTTPStatus

from podreduce.spec import names
from podreduce_operator.api import Api, ApiError, jobs_path, login, pods_path
from podreduce_operator.logs import configure_logs
from podreduce_operator.resource import JobResource
from podreduce_operator.settings import ChartSettings

_WAIT_SECONDS = 45  # for pods to end; those on a lost node never do
_POLL_SECONDS = 0.25

log = logging.getLogger("podreduce")


async def uninstall(api: Api, settings: ChartSettings) -> None:
    await _stop_operator(api, settings)  # or it would put back what is removed here
    await asyncio.gather(*(_release_namespace(api, namespace) for namespace in settings.namespaces))


async def _stop_operator(api: Api, settings: ChartSettings) -> None:
    path = f"/apis/apps/v1/namespaces/{settings.namespace}/deployments/{settings.deployment}/scale"
    try:
        scale = await api.patch(path, {"spec": {"replicas": 0}})
    except ApiError as error:
        if error.is_missing:
            return
        raise
    await _wait_until_gone(api, settings.namespace, scale["status"]["selector"])


async def _release_namespace(api: Api, namespace: str) -> None:
    try:
        await _remove_finalizers(api, namespace)
        for pod in await api.items(pods_path(namespace), labelSelector=names.JOB_UID_LABEL):
            await api.delete(f"{pods_path(namespace)}/{pod['metadata']['name']}")
        await _wait_until_gone(api, namespace, names.JOB_UID_LABEL)
    except ApiError as error:
        # The CRD has been deleted, or the namespace has, and our Role with it.
        if error.code not in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):
            raise
        log.warning("Skipping namespace %s: %s", namespace, error)


async def _remove_finalizers(api: Api, namespace: str) -> None:
    while held := [
        job for job in map(JobResource, await api.items(jobs_path(namespace))) if job.has_finalizer
    ]:
        for job in held:
            try:
                await job.remove_finalizer(api)
                job.log.info("Released")
            except ApiError as error:
                if not (error.is_conflict or error.is_missing):
                    raise


async def _wait_until_gone(api: Api, namespace: str, selector: str) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_WAIT_SECONDS):
            while await api.items(pods_path(namespace), labelSelector=selector):
                await asyncio.sleep(_POLL_SECONDS)


async def _main(settings: ChartSettings) -> None:
    async with Api(login) as api:
        await uninstall(api, settings)


if __name__ == "__main__":
    settings = ChartSettings.from_environment()
    configure_logs(settings.log_level)
    asyncio.run(_main(settings))
