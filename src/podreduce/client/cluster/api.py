"""Calling the Kubernetes API with the user's own credentials, timeouts and back-off.

Requests name their paths, and answers are plain JSON. The library's class for each group of the API
would take over half a second to import, with its models.
"""

import json
import logging
import os
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from urllib.parse import quote

import urllib3
import yaml
from kubernetes import client, config
from urllib3.util import create_urllib3_context

from podreduce.common.tls import lenient
from podreduce.errors import JobError
from podreduce.scheduler.kube.api import Body, is_transient
from podreduce.storage import Unavailable

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_CONNECT_AND_READ_SECONDS = (5, 20)
_RETRY_TIMEOUT = 10


class Unreachable(Unavailable):
    """The API server gave no proper answer, so a request may or may not have taken effect."""


class KubeClient:
    """A thread-safe client of the Kubernetes API, which retries transient errors.

    A request that the server refuses raises `JobError` with the server's reason.
    """

    def __init__(self, context: str | None = None) -> None:
        self.configuration = client.Configuration()
        self.configuration.connection_pool_maxsize = 16
        self.configuration.retries = False
        paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
        exists = any(map(Path.exists, _files_in(paths)))
        self.in_pod = not (exists or context) and "KUBERNETES_SERVICE_HOST" in os.environ
        if not (exists or self.in_pod):
            raise JobError("NoCluster", f"No cluster is configured: there is no kubeconfig {paths}")
        try:
            self.namespace = self._load_pod() if self.in_pod else self._load_file(paths, context)
            self._client = client.ApiClient(self.configuration)
            if self.configuration.verify_ssl:
                pools = self._client.rest_client.pool_manager
                pools.connection_pool_kw["ssl_context"] = self._tls_context()
        except Exception as error:  # the loader checks little, so a wrong file raises anything
            source = "this pod's service account" if self.in_pod else f"the kubeconfig {paths}"
            raise JobError("NoCluster", f"Cannot use {source}: {error}") from None

    def _tls_context(self) -> ssl.SSLContext:
        """The TLS context, to which urllib3 adds the kubeconfig's CA and client certificate."""
        context = lenient(create_urllib3_context())
        if not (self.configuration.ssl_ca_cert or self.configuration.ca_cert_data):
            context.load_default_certs()
        return context

    def _load_pod(self) -> str:
        config.load_incluster_config(self.configuration)
        return _POD_NAMESPACE.read_text().strip()

    def _load_file(self, paths: str, context: str | None) -> str:
        # The library only logs the failure of a credential plug-in, and continues without it.
        logged = BufferingHandler(100)
        logging.root.addHandler(logged)
        try:
            config.load_kube_config(paths, context, self.configuration, persist_config=False)
        finally:
            logging.root.removeHandler(logged)
        for record in logged.buffer:
            if record.levelno >= logging.ERROR and record.module == "kube_config":
                raise ValueError(f"its credential plug-in failed: {record.getMessage()}")
        name = context or config.list_kube_config_contexts(paths)[1]["name"]
        # The library lists contexts only if one is current, so the files are read again.
        for path in filter(Path.exists, _files_in(paths)):
            for each in (yaml.safe_load(path.read_bytes()) or {}).get("contexts") or []:
                if each["name"] == name:
                    return str(each["context"].get("namespace") or "default")
        return "default"

    def json(self, method: str, path: str, body: Body | None = None, **query: object) -> Any:
        """Like `call`, but parses the answer."""
        try:
            return json.loads(self.call(method, path, body, **query))
        except ValueError:
            host = self.configuration.host
            raise Unreachable(f"{host} does not answer as Kubernetes does") from None

    def call(self, method: str, path: str, body: Body | None = None, **query: object) -> bytes:
        """Sends a request. It may be retried, so it must be idempotent."""
        give_up, pause = time.monotonic() + _RETRY_TIMEOUT, 0.1
        while True:
            try:
                return self._send(method, path, body, query).data
            except urllib3.exceptions.HTTPError as error:
                trouble = str(error.__cause__ or error)
            except client.ApiException as error:
                refusal = _refusal(error.status, error.body or error.reason)
                if not is_transient(error.status):
                    raise refusal from None
                trouble = refusal.message
            if time.monotonic() + pause > give_up:
                host = self.configuration.host
                raise Unreachable(f"The cluster at {host} is not answering: {trouble}")
            time.sleep(pause)
            pause = min(2 * pause, 2)

    def watch(self, path: str, **query: object) -> Iterator[Body]:
        """Yields the events of one watch. Any fault just ends them, so the caller must poll too."""
        with (
            suppress(urllib3.exceptions.HTTPError, client.ApiException, ValueError),
            closing(self._send("GET", path, None, {**query, "watch": True})) as response,
        ):
            yield from map(json.loads, response)

    def _send(
        self, method: str, path: str, body: Body | None, query: dict[str, object]
    ) -> urllib3.HTTPResponse:
        headers = {"Accept": "application/json, */*"}
        if body is not None:
            kind = "merge-patch+json" if method == "PATCH" else "json"
            headers["Content-Type"] = f"application/{kind}"
        request = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params=headers,
            body=body,
            auth_settings=["BearerToken"],
        )
        answer = self._client.call_api(*request, _request_timeout=_CONNECT_AND_READ_SECONDS)
        response: urllib3.HTTPResponse = answer.response
        if not 200 <= response.status < 300:
            text = response.data.decode(errors="replace")
            raise client.ApiException(response.status, response.reason, body=text)
        return response

    def close(self) -> None:
        self._client.close()


def path_in(namespace: str, *parts: str, api: str = "/api/v1") -> str:
    """The path of something in a namespace, such as `path_in("default", "pods", name, "log")`."""
    return "/".join([api, "namespaces", *(quote(part, safe="") for part in (namespace, *parts))])


def _files_in(paths: str) -> list[Path]:
    return [Path(path).expanduser() for path in paths.split(os.pathsep) if path]


def _refusal(code: int, body: str) -> JobError:
    if code == 401:
        return JobError(
            "Unauthorized", "The cluster does not accept your credentials; log in again"
        )
    try:
        status = json.loads(body)
        return JobError(status["reason"], status["message"])
    except (ValueError, KeyError, TypeError):
        return JobError(f"Http{code}", f"The cluster answered {code}: {body[:200].strip()}")
