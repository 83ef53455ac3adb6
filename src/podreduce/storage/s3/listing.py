"""Listing an S3 folder to any depth.

SeaweedFS 4.18 silently leaves objects out of a deep listing when they follow folders that were
emptied, as cleanups empty them. A proxy can hide its name, so only servers known to be right are
asked for a deep listing, and the rest are walked folder by folder.
"""

from collections.abc import Iterator
from urllib.parse import unquote_plus
from xml.etree.ElementTree import Element

from podreduce.common.concurrency import overlapped
from podreduce.storage.base import Entry
from podreduce.storage.s3.client import Client, names_an_object, split_url, text

PAGE_SIZE = 1000  # the most that S3 lists or deletes with one request
_DEEP_LISTERS = ("AmazonS3", "MinIO")
_FOLDERS_AT_ONCE = 8


def list_objects(client: Client, folder: str, prefix: str) -> list[Entry]:
    return sorted(_Listing(client, folder).entries(prefix))


def list_level(client: Client, folder: str) -> tuple[list[Entry], list[str]]:
    return _Listing(client, folder).level()


class _Listing:
    def __init__(self, client: Client, folder: str) -> None:
        self._client = client
        self._folder = folder
        self._bucket, self._prefix = split_url(folder.rstrip("/") + "/")

    def entries(self, start: str) -> list[Entry]:
        entries, folders = self._read(self._prefix + start)
        if folders and self._client.transport.server in _DEEP_LISTERS:
            return self._read(self._prefix + start, deep=True)[0]
        while folders:
            level = list(overlapped(self._read, folders, _FOLDERS_AT_ONCE))
            entries += [entry for found, _ in level for entry in found]
            folders = [folder for _, below in level for folder in below]
        return entries

    def level(self) -> tuple[list[Entry], list[str]]:
        entries, prefixes = self._read(self._prefix)
        return entries, [f"s3://{self._bucket}/{prefix[:-1]}" for prefix in prefixes]

    def _read(self, prefix: str, deep: bool = False) -> tuple[list[Entry], list[str]]:
        """The objects under `prefix`, and the prefixes of the folders that were not entered."""
        entries, folders = [], set()
        for page in self._pages(prefix, deep):
            decode = unquote_plus if text(page, "EncodingType") == "url" else str
            for item in page.iterfind("{*}Contents"):
                url = f"s3://{self._bucket}/{decode(text(item, 'Key'))}"
                if names_an_object(url):
                    entries.append(
                        Entry(url, int(text(item, "Size")), text(item, "ETag").strip('"'))
                    )
            for item in page.iterfind("{*}CommonPrefixes"):
                folders.add(decode(text(item, "Prefix")))
        return entries, sorted(folders - {prefix})

    def _pages(self, prefix: str, deep: bool) -> Iterator[Element]:
        query = {"list-type": "2", "prefix": prefix, "encoding-type": "url"}
        query["max-keys"] = str(PAGE_SIZE)
        if not deep:
            query["delimiter"] = "/"

        def read_page() -> Element:
            bucket = f"s3://{self._bucket}"
            return self._client.ask_once("GET", bucket, "ListBucketResult", query=query)

        while True:
            page = self._client.retrying(self._folder, read_page)
            yield page
            if not self._client.next_page(
                page, "NextContinuationToken", query, "continuation-token"
            ):
                return
