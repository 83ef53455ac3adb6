"""Stand-ins for a static web server, and for Hugging Face's Hub as its manual describes it."""

import hashlib
import json
import os
import re
from contextlib import contextmanager
from unittest import mock
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support.loopback import Answer, serving


def ranged(request, body, headers=None):
    headers = {"ETag": '"1"'} if headers is None else headers
    if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))):
        return Answer(200, body, headers)
    start = int(asked[1])
    if not (part := body[start : int(asked[2]) + 1 if asked[2] else None]):
        return Answer(416)  # as S3 does, with no Content-Range
    span = f"bytes {start}-{start + len(part) - 1}/{len(body)}"
    return Answer(206, part, headers | {"Content-Range": span})


class Site:
    def __init__(self, files):
        self.files, self.requests, self.sent = files, [], 0
        self.fault = lambda request: None

    def __call__(self, request):
        self.requests.append(request)
        answer = self.fault(request) or self.answer(request)
        self.sent += len(answer.body)
        return answer

    def answer(self, request):
        body = self.files.get(unquote(urlsplit(request.path).path)[1:])
        return Answer(404) if body is None else ranged(request, body, {"ETag": f'"{_name(body)}"'})


@contextmanager
def site(files):
    with serving(served := Site(files)) as served.url:
        yield served


class Hub(Site):
    """One dataset, `o/d`. Files come from another server, by a signed redirect."""

    def __init__(self, cdn):
        super().__init__({})
        self.cdn, self.commits, self.branches = cdn, {}, {}
        self.token, self.page_size = None, 1000

    def commit(self, files, branch="main"):
        name = self.branches[branch] = _name(str(len(self.commits)).encode())
        self.commits[name] = dict(sorted(files.items()))
        self.cdn.files |= {_name(body): body for body in files.values()}
        return name

    def count(self, kind):
        return sum(f"/{kind}/" in request.path for request in self.requests)

    def answer(self, request):
        url = urlsplit(request.path)
        asked = re.fullmatch(r"(?:/api)?/datasets/o/d/(\w+)/([^/]+)/?(.*)", url.path)
        given = request.headers.get("Authorization")
        if not asked or (self.token and given != f"Bearer {self.token}"):
            message = {"X-Error-Message": f"Invalid credentials: {given}"}
            return Answer(401, headers=message) if asked or not given else _lacks("Repo")
        kind, revision, path = map(unquote, asked.groups())
        if (commit := self.branches.get(revision, revision)) not in self.commits:
            return _lacks("Revision")
        if kind == "revision":
            return Answer(200, json.dumps({"sha": commit}).encode())
        if kind == "tree":
            return self._tree(self.commits[commit], path, url)
        if (body := self.commits[commit].get(path)) is None:
            return _lacks("Entry")
        return Answer(302, headers={"Location": f"{self.cdn.url}/{_name(body)}?Signature=s"})

    def _tree(self, files, folder, url):
        query, items, start = dict(parse_qsl(url.query)), {}, folder and f"{folder}/"
        for path in (each for each in files if each.startswith(start)):
            name, slash, _ = path.removeprefix(start).partition("/")
            if slash:
                items[start + name] = "directory"
            if not slash or query["recursive"] == "true":
                items[path] = "file"
        if not items:
            return _lacks("Entry")
        end = (first := int(query.get("cursor", 0))) + self.page_size
        page = [
            {"type": kind, "path": path, "size": len(body), "oid": _name(body)}
            for path, kind in list(items.items())[first:end]
            for body in [files.get(path, b"")]
        ]
        behind_a_mirror = "http://127.0.0.1:1"  # as a mirror's links name the Hub itself
        link = f'<{behind_a_mirror}{url.path}?{urlencode(query | {"cursor": end})}>; rel="next"'
        return Answer(200, json.dumps(page).encode(), {"Link": link} if end < len(items) else {})


@contextmanager
def hub():
    with (
        site({}) as cdn,
        serving(served := Hub(cdn)) as served.url,
        mock.patch.dict(os.environ, HF_ENDPOINT=served.url),
    ):
        yield served


def _lacks(what):
    return Answer(404, headers={"X-Error-Code": f"{what}NotFound"})


def _name(body):
    return hashlib.sha1(body).hexdigest()
