"""Finding the local runs whose outputs are below one folder."""

import os
import posixpath
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from podreduce.cli.dashboard.catalog import ListedJob, Listing
from podreduce.client.local.history import failed_runs, history_of
from podreduce.client.local.runs import RunRecord, scratch_runs
from podreduce.client.views.advice import path_address
from podreduce.client.views.history import MOST_FOLLOWED, History
from podreduce.client.views.job import PROBLEMS, JobView
from podreduce.client.views.local import status_of_run, view_of_run
from podreduce.errors import JobError
from podreduce.spec.names import SUCCESS
from podreduce.storage import Router
from podreduce.storage.documents import load

_SCRATCH = "_podreduce"
_MOST_FOLDERS = 5000


class LocalRuns:
    """The catalog of local runs. A run's key is the path of its output, relative to `folder`."""

    title = "On this machine"

    def __init__(self, folder: str, only: str | None = None) -> None:
        self._folder = folder
        self._only = only
        self._store = Router(retry_timeout=5)
        self._history_of: Callable[[str], History] = lru_cache(MOST_FOLLOWED)(History)
        self._load: Callable[[str, str], RunRecord] = lru_cache(256)(
            lambda url, etag: load(self._store, url, RunRecord)
        )

    def listing(self) -> Listing:
        runs, notes = self._latest_runs(self._only)
        listed = [
            ListedJob(key, run.name, self._path(key), status_of_run(run))
            for key, run in runs.items()
        ]

        def start(job: ListedJob) -> tuple[float, str]:
            started = job.status.start_time
            return started.timestamp() if started else runs[job.key].updated, job.key

        return Listing(sorted(listed, key=start, reverse=True), notes)

    def job(self, key: str) -> JobView:
        is_below = (
            self._only in (None, key)
            and {"", ".", ".."}.isdisjoint(key.split("/"))
            and "\0" not in key
        )
        runs, notes = self._latest_runs(key) if is_below else ({}, [])
        if key not in runs:
            message = f"No run on this machine has the output {self._path(key)}"
            raise JobError("NotFound", ". ".join([message, *notes]))
        run, path = runs[key], self._path(key)
        history = self._history_of(run.scratch) if run.scratch else None
        view = view_of_run(self._store, run, history)
        if run.scratch and run.keeps_partitions:  # it shares its output with other runs
            return view
        return replace(view, output=path, address=path_address(path))

    def close(self) -> None:
        """Nothing is held open."""

    def _path(self, *names: str) -> str:
        return posixpath.join(self._folder, *names)

    def _latest_runs(self, only: str | None) -> tuple[dict[str, RunRecord], list[str]]:
        notes: list[str] = []
        parents, outputs = ([_parent_of(only)], [only]) if only else self._search(notes)
        # Scratch first: a run that ends writes its record elsewhere before it leaves there.
        found = [*self._in_scratch(parents, notes), *self._succeeded(outputs, notes)]
        prefix = self._path("")
        for run in failed_runs(only and self._path(only)):
            if run.output.startswith(prefix):
                found.append((run.output.removeprefix(prefix), run))
        found.sort(key=lambda item: item[1].updated)
        latest = dict(found)
        for key, run in found:  # a stopped run to a table stays listed beside later ones
            own = posixpath.join(posixpath.dirname(key), _SCRATCH, run.uid)
            if run.scratch and run.keeps_partitions and (latest[key] is not run or only == own):
                latest[own] = run
        return {key: run for key, run in latest.items() if only in (None, key)}, notes

    def _in_scratch(self, parents: list[str], notes: list[str]) -> Iterable[tuple[str, RunRecord]]:
        for parent in parents:
            try:
                for run in scratch_runs(self._store, self._path(parent, _SCRATCH)):
                    yield posixpath.join(parent, posixpath.basename(run.output)), run
            except PROBLEMS as problem:
                notes.append(str(problem))

    def _succeeded(self, outputs: list[str], notes: list[str]) -> Iterable[tuple[str, RunRecord]]:
        for key in outputs:
            try:
                if entry := history_of(self._store, self._path(key)):
                    yield key, self._load(entry.url, entry.etag)
            except PROBLEMS as problem:
                notes.append(str(problem))

    def _search(self, notes: list[str]) -> tuple[list[str], list[str]]:
        """The folders that hold working data, and those that may be outputs, nearest first."""
        parents, folders = [], [""]
        for key in folders:  # breadth first: the loop appends to this list
            if len(folders) > _MOST_FOLDERS:
                notes.append(
                    f"Only the nearest {_MOST_FOLDERS:,} folders were searched. "
                    "`podreduce dashboard PATH` shows any run."
                )
                break
            if key and any(
                os.path.exists(self._path(key, name)) for name in (SUCCESS, "pyvenv.cfg")
            ):
                continue
            with suppress(OSError), os.scandir(self._path(key)) as entries:
                names = sorted(entry.name for entry in entries if entry.is_dir())
                parents += [key] if _SCRATCH in names else []
                is_link = bool(key) and os.path.islink(self._path(key))
                wanted = (name for name in names if name != _SCRATCH and not name.startswith("."))
                folders += [] if is_link else [posixpath.join(key, name) for name in wanted]
        return parents, [
            key for key in folders[1 : _MOST_FOLDERS + 1] if os.access(self._path(key), os.X_OK)
        ]


def _parent_of(key: str) -> str:
    """The folder that holds a run's output and `_podreduce`. The key may be its working folder."""
    parent = posixpath.dirname(key)
    return posixpath.dirname(parent) if posixpath.basename(parent) == _SCRATCH else parent
