"""Runs on this machine, each known by the name of its output folder."""

import os
import posixpath
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from podreduce.dashboard.catalog import Listed, Listing
from podreduce.errors import JobError
from podreduce.store import Router
from podreduce.store.documents import load
from podreduce.views.history import MOST_FOLLOWED, History
from podreduce.views.job import PROBLEMS, JobView
from podreduce.views.local import status_of_run, view_of_run
from podreduce.workdir.runs import RunRecord, history_in, scratch_runs


class LocalRuns:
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
        runs, notes = self._latest_runs()
        return Listing(
            [
                Listed(key, run.name, self._path(key), status_of_run(run))
                for key, run in sorted(runs.items(), key=lambda item: -item[1].updated)
            ],
            notes,
        )

    def job(self, key: str) -> JobView:
        runs, notes = self._latest_runs()
        if key not in runs:
            message = f"No run on this machine has the output {self._path(key)}"
            raise JobError("NotFound", ". ".join([message, *notes]))
        run = runs[key]
        history = self._history_of(run.scratch) if run.scratch else None
        return replace(view_of_run(self._store, run, history), output=self._path(key))

    def close(self) -> None:
        """Nothing is held open."""

    def _path(self, *names: str) -> str:
        return posixpath.join(self._folder, *names)

    def _latest_runs(self) -> tuple[dict[str, RunRecord], list[str]]:
        found, notes = [], []
        # Scratch first: a run that succeeds writes its history before it leaves there.
        try:
            for run in scratch_runs(self._store, self._path("_podreduce")):
                found.append((posixpath.basename(run.output), run))
        except PROBLEMS as problem:
            notes.append(str(problem))
        for key in self._candidates():
            try:
                if entry := history_in(self._store, self._path(key)):
                    found.append((key, self._load(entry.url, entry.etag)))
            except PROBLEMS as problem:
                notes.append(str(problem))
        found.sort(key=lambda item: item[1].updated)
        return {key: run for key, run in found if self._only in (None, key)}, notes

    def _candidates(self) -> list[str]:
        if self._only:
            return [self._only]
        return [name for name in os.listdir(self._folder) if os.access(self._path(name), os.X_OK)]
