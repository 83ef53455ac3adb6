"""Datasets on Hugging Face: `hf://datasets/OWNER/NAME[@REVISION]/PATH`.

A revision is turned into a commit once. Listings tell each file's size, so the plan opens none.
The Hub's own library would bring a second HTTP client, with its own proxies, CAs and retries.
"""

import posixpath
import re
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import NamedTuple, TypeVar
from urllib.parse import quote, unquote, urljoin, urlsplit

import msgspec

from podreduce.common.urls import HubPath, hub_path
from podreduce.errors import Changed, JobError, NotFound, storage_error
from podreduce.storage.base import Entry
from podreduce.storage.versions import HubVersion, WebVersion
from podreduce.storage.web.client import Refused, WebClient, hub_endpoint, hub_token
from podreduce.storage.web.files import IMMUTABLE, WebFiles

T = TypeVar("T")

_FOLDERS_LISTED_APART = 20  # more cost fewer requests as one listing of the folder above


class _Commit(msgspec.Struct):
    sha: str


class _Item(msgspec.Struct):
    type: str
    path: str
    oid: str = ""
    size: int = 0


class _Tree(NamedTuple):
    files: dict[str, Entry]  # by URL
    folders: list[str]


class Hub:
    """Lists and reads datasets on Hugging Face, as a read-only store."""

    def __init__(self, client: WebClient) -> None:
        self._client = client
        self._files = WebFiles(client)
        self._commits: dict[tuple[str, str], str] = {}
        self._kept_tree = cache(self._read_tree)
        self._lock = threading.Lock()  # so that threads share one commit, and each listing

    def pin(self, root: str, commit: str) -> None:
        where = hub_path(root)
        self._commits[where.dataset, unquote(where.revision)] = commit

    def list(self, folder: str, prefix: str = "") -> Iterator[Entry]:
        start = f"{folder.rstrip('/')}/{prefix}"
        trees = [self._tree(folder, is_deep=not prefix)]
        below = [each for each in trees[0].folders if prefix and each.startswith(start)]
        if len(below) > _FOLDERS_LISTED_APART:
            trees, below = [], [folder]
        trees += [self._tree(each, is_deep=True) for each in below]
        return iter(sorted(e for t in trees for e in t.files.values() if e.url.startswith(start)))

    def list_level(self, folder: str) -> tuple[Sequence[Entry], Sequence[str]]:
        files, folders = self._tree(folder, is_deep=False)
        return sorted(files.values()), sorted(folders)

    def stat(self, url: str) -> Entry | None:
        if not hub_path(url).path:
            return None
        return self._tree(posixpath.dirname(url), is_deep=False).files.get(url)

    def stream(
        self, url: str, start: int = 0, end: int | None = None, etag: str | None = None
    ) -> Generator[bytes, None, None]:
        if not (etag := etag or ((entry := self.stat(url)) and entry.etag)):
            raise NotFound(f"{url} does not exist")
        where, version = hub_path(url), HubVersion.parse(etag)
        link = f"{hub_endpoint()}/datasets/{where.dataset}/resolve/{version.commit}/"
        planned = WebVersion(version.size, IMMUTABLE)
        with _explained(where):
            try:
                yield from self._files.stream(link + quote(where.path), start, end, planned)
            except Changed:
                raise storage_error(f"the Hub's listing gives another size for {url}") from None

    def _tree(self, folder: str, is_deep: bool) -> _Tree:
        with self._lock, _explained(hub_path(folder)):
            return self._kept_tree(folder.rstrip("/"), is_deep)

    def _read_tree(self, folder: str, is_deep: bool) -> _Tree:
        where, tree = hub_path(folder), _Tree({}, [])
        commit = self._commit(where)
        path = f"{commit}/{quote(where.path, safe='')}".rstrip("/")
        page: str | None = f"{_api(where)}/tree/{path}?recursive={str(is_deep).lower()}"
        asked = set[str]()
        while page:
            if page in asked:
                raise storage_error(f"the Hub's listing of {folder} never ends")
            asked.add(page)
            try:
                items, page = self._ask(page, list[_Item])
            except NotFound:
                if tree.files or tree.folders:
                    raise storage_error(f"the Hub's listing of {folder} breaks off") from None
                break
            for item in items:
                url = f"{where.root}/{item.path}"
                if item.type == "file":
                    version = HubVersion(item.oid or commit, item.size, commit)
                    tree.files[url] = Entry(url, item.size, str(version))
                elif item.type == "directory":
                    tree.folders.append(url)
        return tree

    def _commit(self, where: HubPath) -> str:
        if (key := (where.dataset, unquote(where.revision))) not in self._commits:
            try:
                url = f"{_api(where)}/revision/{quote(key[1], safe='')}?expand=sha"
                self._commits[key] = self._ask(url, _Commit)[0].sha
            except NotFound:
                raise _missing(where) from None
        return self._commits[key]

    def _ask(self, url: str, kind: type[T]) -> tuple[T, str | None]:
        """The answer, and the URL of its next page."""
        return self._client.retrying(url, partial(self._ask_once, url, kind))

    def _ask_once(self, url: str, kind: type[T]) -> tuple[T, str | None]:
        with self._client.get(url, {}) as response:
            following = re.search(r'<([^>]+)>\s*;\s*rel="?next', response.headers.get("Link", ""))
            try:
                answer = msgspec.json.decode(response.read(), type=kind)
            except msgspec.DecodeError:
                raise storage_error(f"{hub_endpoint()} does not answer as the Hub does") from None
        # Only the query is taken, since a mirror's link names the server behind the mirror.
        return answer, urljoin(url, f"?{urlsplit(following[1]).query}") if following else None


def _api(where: HubPath) -> str:
    return f"{hub_endpoint()}/api/datasets/{where.dataset}"


def _missing(where: HubPath) -> JobError:
    advice = "HF_TOKEN may read it" if hub_token() else "HF_TOKEN is set if it is private"
    return JobError(
        "InputMissing",
        f"Hugging Face shows no dataset {where.dataset} with a revision {where.revision}; check "
        f"the names, and that {advice}",
    )


@contextmanager
def _explained(where: HubPath) -> Iterator[None]:
    """Explains a refusal without the server's own message, which might quote the token."""
    try:
        yield
    except Refused as error:
        code = error.headers.get("X-Error-Code", "")
        if code == "GatedRepo":
            raise storage_error(
                f"the dataset {where.dataset} is gated; accept its terms on its page at Hugging "
                "Face, and set HF_TOKEN to a token of that account"
            ) from None
        if code == "RepoNotFound" or (error.status == 401 and not hub_token()):
            raise _missing(where) from None
        advice = "; check HF_TOKEN" if error.status in (401, 403) and not code else ""
        cause = f" ({code})" if code.isalpha() else ""
        raise storage_error(
            f"Hugging Face refused {where.dataset} with HTTP status {error.status}{cause}{advice}"
        ) from None
