"""As much of a Kubernetes API server as the operator and kopf use, on loopback, with faults."""

import asyncio
import copy
import itertools
import json
import uuid
from collections import namedtuple
from datetime import UTC, datetime

from aiohttp import web

from podreduce.spec import names

Call = namedtuple("Call", "verb plural name body")

_DISCOVERY = {
    "/version": {"major": "1", "minor": "34"},
    "/api": {"versions": ["v1"]},
    "/apis": {
        "groups": [
            {
                "name": names.GROUP,
                "preferredVersion": {"version": names.VERSION},
                "versions": [{"version": names.VERSION}],
            }
        ]
    },
    "/api/v1": {"pods": "Pod", "events": "Event", "namespaces": "Namespace"},
    f"/apis/{names.API_VERSION}": {names.PLURAL: names.KIND},
}


def timestamp():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def refusal(code, message="refused", reason=""):
    status = {"kind": "Status", "code": code, "message": message, "reason": reason}
    return web.json_response(status, status=code)


class FakeApi:
    """One namespace. `intercept(call)` may answer in its place, before or after `perform`."""

    def __init__(self):
        self.objects = {"pods": {}, "events": {}, "deployments": {}, names.PLURAL: {}}
        self.namespace = {"metadata": {"name": "default"}}
        self.calls = []
        self.is_silent = False  # watches stay open and say nothing
        self.watch_errors = []  # the codes with which the next watches end
        self.definition_delay = 0  # how many more times the CRD will not be found
        self.intercept = None
        self.on_pod_created = None
        self.mutate_pod = lambda pod: None  # as a webhook does
        self._version = 0
        self._history = []
        self._changed = asyncio.Event()

    async def start(self):
        app = web.Application()
        for path in _DISCOVERY:
            app.router.add_get(path, self._discover)
        app.router.add_get("/api/v1/namespaces/default", self._show_namespace)
        for prefix in ("/api/v1", "/apis/{group}/{version}"):
            for suffix in ("", "/{name}", "/{name}/{part}"):
                route = f"{prefix}/namespaces/{{namespace}}/{{plural}}{suffix}"
                app.router.add_route("*", route, self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self):
        await self._runner.cleanup()

    def add(self, plural, body):
        body["metadata"] |= {"uid": str(uuid.uuid4()), "namespace": "default", "generation": 1}
        self.objects[plural][body["metadata"]["name"]] = body
        self.publish(plural, body, "ADDED")
        return body

    def publish(self, plural, body, change="MODIFIED"):
        metadata = body["metadata"]
        is_held = metadata.get("finalizers") or metadata.get("deletionGracePeriodSeconds")
        if "deletionTimestamp" in metadata and not is_held:
            change = "DELETED"
            del self.objects[plural][metadata["name"]]
        self._version += 1
        metadata["resourceVersion"] = str(self._version)
        self._history.append((plural, json.dumps({"type": change, "object": body})))
        self._changed.set()
        self._changed = asyncio.Event()

    def delete(self, plural, name, grace=0):
        body = self.objects[plural][name]
        body["metadata"] |= {"deletionTimestamp": timestamp(), "deletionGracePeriodSeconds": grace}
        self.publish(plural, body)

    async def _discover(self, request):
        if names.GROUP in request.path and self.definition_delay > 0:
            self.definition_delay -= 1
            return refusal(404)
        found = _DISCOVERY[request.path]
        if request.path.count("/") > 1:
            common = {"singularName": "", "verbs": ["list", "watch", "patch"]}
            resources = [
                {"name": name, "kind": kind, "namespaced": kind != "Namespace", **common}
                for name, kind in found.items()
            ]
            found = {"resources": resources}
        return web.json_response(found)

    async def _show_namespace(self, _):
        return web.json_response(self.namespace)

    async def _handle(self, request):
        plural, name = request.match_info["plural"], request.match_info.get("name")
        if "watch" in request.query:
            return await self._watch(request, plural)
        body = await request.json() if request.can_read_body else dict(request.query)
        if request.method == "POST":
            name = body["metadata"]["name"]
            if plural == "pods":
                self.mutate_pod(body)
            if "dryRun" in request.query:
                return web.json_response(body)
        call = Call(request.method, plural, name, copy.deepcopy(body))
        self.calls.append(call)
        answer = self.intercept and self.intercept(call)
        if asyncio.iscoroutine(answer):
            answer = await answer
        return self.perform(call) if answer is None else answer

    def perform(self, call):
        verb, plural, name, body = copy.deepcopy(call)
        found = self.objects[plural].get(name)
        if verb == "POST":
            if found:
                return refusal(409, reason="AlreadyExists")
            answer = web.json_response(self.add(plural, body))
            if plural == "pods" and self.on_pod_created:
                self.on_pod_created(body)
            return answer
        if name is None:
            return web.json_response(self._list(plural, body))
        if found is None:
            return refusal(404, reason="NotFound")
        if verb == "DELETE":
            if not body["preconditions"].items() <= found["metadata"].items():
                return refusal(409, reason="Conflict")
            self.delete(plural, name)
        elif verb == "PATCH":
            if isinstance(body, list):
                body = {
                    "metadata": {"resourceVersion": body[0]["value"]},
                    "status": body[1]["value"],
                }
            metadata = found["metadata"] | body.get("metadata", {})
            if metadata["resourceVersion"] != found["metadata"]["resourceVersion"]:
                return refusal(409, reason="Conflict")
            found |= body | {"metadata": metadata}
            self.publish(plural, found)
        return web.json_response(found)

    def _list(self, plural, query):
        items = list(self.objects[plural].values())
        if "labelSelector" in query:
            label, _, value = query["labelSelector"].partition("=")
            items = [item for item in items if label in item["metadata"].get("labels", {})]
            items = [item for item in items if value in ("", item["metadata"]["labels"][label])]
        if "fieldSelector" in query:
            items = [i for i in items if i["involvedObject"]["uid"] in query["fieldSelector"]]
        return {"metadata": {"resourceVersion": str(self._version)}, "items": items}

    async def _watch(self, request, wanted):
        stream = web.StreamResponse()
        await stream.prepare(request)
        if self.watch_errors:
            error = {"type": "ERROR", "object": {"kind": "Status", "code": self.watch_errors.pop()}}
            await stream.write(json.dumps(error).encode() + b"\n")
            return stream
        for position in itertools.count(int(request.query["resourceVersion"])):
            while position == len(self._history):
                await self._changed.wait()
            plural, event = self._history[position]
            if plural == wanted and not self.is_silent:
                await stream.write(event.encode() + b"\n")
        return stream
