"""Copying a job's local code and data to where its pods can read them.

Staging has two phases. The first lists the local files, chooses a URL for each below one folder,
and rewrites the spec to name those URLs. The second uploads them. In between, the caller can check
the rewritten spec, or find that the job already exists, without having sent a byte.
"""

import hashlib
import json
import posixpath
from contextlib import suppress
from functools import cache, partial

from podreduce.client.cluster.uploading import OnUpload, Uploader, digest_of
from podreduce.common.urls import in_utf8, is_remote, may_be_signed, shown_url
from podreduce.errors import JobError
from podreduce.io.inputs.braces import expanded
from podreduce.io.inputs.listing import (
    IsHidden,
    is_hidden_input,
    is_hidden_side_file,
    list_files,
    require_file,
    root_of,
)
from podreduce.io.inputs.paths_from import ListedPath, read_list
from podreduce.job.packaging.requirements import is_no_package, located
from podreduce.spec.job import JobSpec, parse_spec
from podreduce.spec.names import SUCCESS
from podreduce.storage import Entry, Router, Store, StoreError, Unavailable
from podreduce.workdir.upload_cache import UploadCache
from podreduce.worker.code.side_files import split_alias


def local_paths(spec: JobSpec) -> list[str]:
    """What the job reads from this machine. Paths in the pods' volumes are left out."""
    required = [found.path for found in map(located, spec.code.requirements) if found]
    paths = [spec.code.bundle, *spec.code.files, *required]
    paths += [source.path or source.paths_from for source in spec.inputs]
    return [p for p in paths if p and not is_remote(p) and not f"{p}/".startswith(_mounts(spec))]


def _mounts(spec: JobSpec) -> tuple[str, ...]:
    return tuple(f"{mount.mount_path.rstrip('/')}/" for mount in spec.pod.volume_mounts)


class Staging:
    """The files to upload for one job, and the `spec` that names their copies in `folder`.

    Signed links are moved out of the spec too, since everyone who may see a job can read its spec.
    """

    def __init__(self, spec: JobSpec, folder: str, is_in_scratch: bool = False) -> None:
        self.folder = folder
        self._local = Router()
        self._local_paths = local_paths(spec)
        self._mounts = _mounts(spec)
        self._copies: dict[str, Entry] = {}  # by the copy's URL
        self._digest = cache(partial(digest_of, self._local))
        self._lists: dict[str, str] = {}  # lists of paths that name the copies, by URL
        fields = spec.to_fields()
        code = fields["code"]
        if spec.code.bundle:
            code["bundle"] = self._add(spec.code.bundle, "code")
        code["files"] = [self._add_side(p, f"files/{n}") for n, p in enumerate(spec.code.files)]
        for number, found in enumerate(map(located, spec.code.requirements)):
            if found:
                copy = self._add(found.path, f"wheels/{number}", is_no_package)
                code["requirements"][number] = found.at(copy)
        for number, source in enumerate(fields["inputs"]):
            listing, place = source.get("pathsFrom", ""), f"inputs/{number}"
            if listing in self._local_paths or may_be_signed(listing):
                source["pathsFrom"] = self._add_list(read_list(self._local, listing), place)
            elif may_be_signed(source.get("path", "")):
                links = [ListedPath(url, shown_url(url)) for url in expanded(source.pop("path"))]
                source["pathsFrom"] = self._add_list(links, place)
            elif "path" in source:
                source["path"] = self._add(source["path"], place)
        holds_an_output = any(o.path.startswith(f"{folder}/") for o in spec.outputs.values())
        if (holds_an_output or not self.is_empty) and not is_in_scratch:
            fields.setdefault("storage", {})["staged"] = folder
        self.spec = parse_spec(fields)

    @property
    def input_files(self) -> list[str]:
        inputs = f"{self.folder}/inputs/"
        return [entry.url for copy, entry in self._copies.items() if copy.startswith(inputs)]

    @property
    def is_empty(self) -> bool:
        return not (self._copies or self._lists)

    def fingerprint(self) -> str:
        """A digest of the spec and the files' content. It does not depend on the staging folder."""
        contents = {url: self._digest(entry) for url, entry in self._copies.items()}
        described = json.dumps(
            [self.spec.to_fields(), contents, *self._lists.values()], sort_keys=True
        )
        anywhere = described.replace(json.dumps(self.folder).strip('"'), "")
        return hashlib.sha256(anywhere.encode()).hexdigest()

    def upload(
        self, store: Store, upload_cache_folder: str, on_upload: OnUpload = lambda files: None
    ) -> None:
        """Uploads all the files, or none. `on_upload` gets those that the upload cache lacks."""
        try:
            for url, listed in self._lists.items():
                store.put(url, listed.encode())
            uploader = Uploader(self._local, store)
            uploader.send_through_cache(
                self._copies, UploadCache(store, upload_cache_folder), self._digest, on_upload
            )
        except BaseException as error:
            if not isinstance(error, Unavailable):  # deleting would only wait as long again
                self.discard(store)
            raise

    def discard(self, store: Store) -> None:
        with suppress(JobError, StoreError):  # the first error is the one to report
            store.delete([*self._copies, *self._lists])

    def _add_list(self, paths: list[ListedPath], place: str) -> str:
        lines = []
        for number, (url, shown) in enumerate(paths):
            if not is_remote(url) and not url.startswith(self._mounts):
                entry, url = (
                    require_file(self._local, url),
                    f"{self.folder}/{place}/{number}/{posixpath.basename(url)}",
                )
                self._copies[url] = entry
            lines.append(f"{url}\t{shown}\n")
        self._lists[listing := f"{self.folder}/{place}/paths.txt"] = "".join(lines)
        return listing

    def _add_side(self, typed: str, place: str) -> str:
        if typed not in self._local_paths and not may_be_signed(typed):
            return typed
        path, alias = split_alias(self._local, typed)
        self._local_paths += [] if is_remote(path) else [path]
        return self._add(path, place, is_hidden_side_file) + (alias and f"#{alias}")

    def _add(self, path: str, place: str, is_hidden: IsHidden = is_hidden_input) -> str:
        if may_be_signed(path):
            copy = f"{self.folder}/{place}/{posixpath.basename(shown_url(path))}"
            self._copies[copy] = require_file(self._local, path)
            return copy
        if path not in self._local_paths:
            return path
        # Names are kept, since they choose a file's format, its order and whether globs match it.
        root = root_of(path).rstrip("/")
        new_root = f"{self.folder}/{place}/{posixpath.basename(root) or 'root'}"
        hidden, outputs = list[str](), list[str]()
        entries = list_files(self._local, path, is_hidden, hidden.append, outputs.append)
        if is_hidden is is_hidden_input:  # an empty placeholder lets the plan report each of them
            self._lists |= {new_root + in_utf8(url.removeprefix(root)): "" for url in hidden}
        # The plan needs the `_SUCCESS` of a `files` output, to know that hidden names are data.
        entries += [require_file(self._local, f"{folder}/{SUCCESS}") for folder in outputs]
        for entry in entries:
            self._copies[new_root + in_utf8(entry.url.removeprefix(root))] = entry
        return new_root + path.removeprefix(root)
