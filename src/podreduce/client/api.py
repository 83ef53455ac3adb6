"""The Kubernetes API as raw JSON, with the user's own credentials, timeouts and back-off."""

import json
import os
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3
from kubernetes import config
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.stream.ws_client import create_websocket, get_websocket_url
from websocket import WebSocket

from podreduce.errors import JobError
from podreduce.store import Unavailable

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TIMEOUT = urllib3.Timeout(connect=5, read=20)
_PATIENCE_SECONDS = 10


class Unreachable(Unavailable):
    """The API server gave no proper answer, so a request may or may not have taken effect."""


class Api:
    """Safe to use from several threads. A refusal is a `JobError` with the server's reason."""

    def __init__(self, context: str | None = None) -> None:
        self._settings = Configuration()
        self._settings.connection_pool_maxsize = 16
        paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
        exists = any(os.path.exists(os.path.expanduser(p)) for p in paths.split(os.pathsep))
        self.in_pod = not (exists or context) and "KUBERNETES_SERVICE_HOST" in os.environ
        if not (exists or self.in_pod):
            raise JobError("NoCluster", f"No cluster is configured: there is no kubeconfig {paths}")
        try:
            self.namespace = self._load_pod() if self.in_pod else self._load_file(paths, context)
            self._http = RESTClientObject(self._settings).pool_manager
        except Exception as error:  # the loader checks little, so a wrong file raises anything
            source = "this pod's service account" if self.in_pod else f"the kubeconfig {paths}"
            raise JobError("NoCluster", f"Cannot use {source}: {error}") from None

    def _load_pod(self) -> str:
        config.load_incluster_config(self._settings)
        return _POD_NAMESPACE.read_text().strip()

    def _load_file(self, paths: str, context: str | None) -> str:
        merged = config.kube_config.KubeConfigMerger(paths).config
        loader = config.kube_config.KubeConfigLoader(merged, context, config_base_path=None)
        loader.load_and_set(self._settings)
        return str(loader.current_context["context"].get("namespace") or "default")

    def get(self, path: str, **query: str | int) -> Any:
        return self._decoded(self.request("GET", path, **query))

    def post(self, path: str, body: Any, **query: str | int) -> Any:
        return self._decoded(self.request("POST", path, body, **query))

    def patch(self, path: str, body: Any) -> Any:
        return self._decoded(self.request("PATCH", path, body))

    def request(self, method: str, path: str, body: Any = None, /, **query: str | int) -> bytes:
        """Every request is repeated if its answer is lost, so it must be safe to repeat."""
        url = self._url(path, query)
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        give_up, pause = time.monotonic() + _PATIENCE_SECONDS, 0.1
        while True:
            try:
                response = self._http.request(
                    method,
                    url,
                    body=None if body is None else json.dumps(body),
                    headers={"content-type": kind, **self._credentials()},
                    timeout=_TIMEOUT,
                    retries=False,
                )
            except urllib3.exceptions.HTTPError as error:
                trouble = str(error.__cause__ or error)
            else:
                if response.status < 300:
                    return bytes(response.data)
                refusal = _refusal(response.status, response.data)
                if response.status < 500 and response.status != 429:
                    raise refusal
                trouble = refusal.message
            if time.monotonic() + pause > give_up:
                raise Unreachable(
                    f"The cluster at {self._settings.host} is not answering: {trouble}"
                )
            time.sleep(pause)
            pause = min(2 * pause, 2)

    def open_websocket(self, path: str, protocol: str, **query: str | int) -> WebSocket:
        url = get_websocket_url(self._url(path, query))
        headers = {"sec-websocket-protocol": protocol, **self._credentials()}
        websocket: WebSocket = create_websocket(self._settings, url, headers)
        return websocket

    def close(self) -> None:
        self._http.clear()

    def _url(self, path: str, query: dict[str, str | int]) -> str:
        return f"{self._settings.host.rstrip('/')}{path}?{urlencode(query)}"

    def _decoded(self, answer: bytes) -> Any:
        try:
            return json.loads(answer)
        except ValueError:
            raise Unreachable(f"{self._settings.host} does not answer as Kubernetes does") from None

    def _credentials(self) -> dict[str, str]:
        """Asked for anew each time, which refreshes a token that has expired."""
        return {entry["key"]: entry["value"] for entry in self._settings.auth_settings().values()}


def _refusal(code: int, body: bytes) -> JobError:
    if code == 401:
        return JobError(
            "Unauthorized", "The cluster does not accept your credentials; log in again"
        )
    try:
        status = json.loads(body)
        return JobError(status["reason"], status["message"])
    except (ValueError, KeyError, TypeError):
        text = body[:200].decode(errors="replace").strip()
        return JobError(f"Http{code}", f"The cluster answered {code}: {text}")
