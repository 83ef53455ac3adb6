"""Listing an S3 folder to any depth.

SeaweedFS 4.18 silently leaves objects out of a deep listing when they follow folders that were
emptied, as cleanups empty them. A proxy can hide its name, so only servers known to be right are
asked for a deep listing, and the rest are walked folder by folder.
"""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote_plus

from podreduce.common.concurrency import overlapped
from podreduce.storage.base import Entry
from podreduce.storage.s3.client import Client, names_an_object, split_url, text

PAGE_SIZE = 1000  # the most that S3 lists or deletes with one request
_DEEP_LISTERS = ("AmazonS3", "MinIO")
_FOLDERS_AT_ONCE = 8

_Query = dict[str, str]


def walk(client: Client, folder: str, prefix: str = "") -> Iterator[Entry]:
    """The objects in no particular order. It holds only a few pages of them at a time."""
    return _Listing(client, folder).entries(prefix)


def list_level(client: Client, folder: str) -> tuple[list[Entry], list[str]]:
    return _Listing(client, folder).level()


class _Page(NamedTuple):
    entries: list[Entry]
    folders: set[str]  # the prefixes of those that were not entered
    following: _Query | None


class _Listing:
    def __init__(self, client: Client, folder: str) -> None:
        self._client = client
        self._folder = folder
        self._bucket, self._prefix = split_url(folder.rstrip("/") + "/")

    def entries(self, start: str) -> Iterator[Entry]:
        prefix, folders = self._prefix + start, set[str]()
        for page in self._pages(_query(prefix)):
            yield from page.entries
            folders |= page.folders
        if folders and self._client.transport.server in _DEEP_LISTERS:
            top = f"s3://{self._bucket}/{prefix}"
            for page in self._pages(_query(prefix, deep=True)):
                yield from (each for each in page.entries if "/" in each.url.removeprefix(top))
        else:
            yield from self._below(folders)

    def level(self) -> tuple[list[Entry], list[str]]:
        pages = list(self._pages(_query(self._prefix)))
        prefixes = sorted({prefix for page in pages for prefix in page.folders})
        entries = [entry for page in pages for entry in page.entries]
        return entries, [f"s3://{self._bucket}/{prefix[:-1]}" for prefix in prefixes]

    def _below(self, folders: set[str]) -> Iterator[Entry]:
        seen, queries = set(folders), list(map(_query, sorted(folders)))
        while queries:
            pages, queries = overlapped(self._read, queries, _FOLDERS_AT_ONCE), []
            for page in pages:
                yield from page.entries
                queries += map(_query, sorted(page.folders - seen))
                seen |= page.folders
                if page.following:
                    queries.append(page.following)

    def _pages(self, query: _Query | None) -> Iterator[_Page]:
        while query:
            yield (page := self._read(query))
            query = page.following

    def _read(self, query: _Query) -> _Page:
        client, bucket = self._client, f"s3://{self._bucket}"
        page = client.retrying(
            self._folder, lambda: client.ask_once("GET", bucket, "ListBucketResult", query=query)
        )
        decode = unquote_plus if text(page, "EncodingType") == "url" else str
        entries = [
            Entry(url, int(text(item, "Size")), text(item, "ETag").strip('"'))
            for item in page.iterfind("{*}Contents")
            if names_an_object(url := f"{bucket}/{decode(text(item, 'Key'))}")
        ]
        folders = {decode(text(item, "Prefix")) for item in page.iterfind("{*}CommonPrefixes")}
        following = dict(query)
        has_more = client.next_page(page, "NextContinuationToken", following, "continuation-token")
        return _Page(entries, folders - {query["prefix"]}, following if has_more else None)


def _query(prefix: str, deep: bool = False) -> _Query:
    query = {"list-type": "2", "prefix": prefix, "encoding-type": "url", "max-keys": str(PAGE_SIZE)}
    return query if deep else query | {"delimiter": "/"}
