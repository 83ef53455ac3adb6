"""The records of local runs that have no working data any more.

They hold logs, messages and skipped records, so they never go into an output folder. They are kept
with the user's other state: for a week, and for a run that succeeded for as long as its output.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from podreduce.client.local.runs import RUN_RECORD, RunRecord, runs_to
from podreduce.common.urls import is_remote
from podreduce.errors import JobError
from podreduce.io.outputs.folder import HISTORY_NAMES
from podreduce.io.outputs.success import own_summary
from podreduce.spec.names import SUCCESS
from podreduce.storage import Entry, NotFound, Router, Store, StoreError
from podreduce.storage.documents import Document, Unreadable, load, save

_CACHED_SECONDS = 7 * 24 * 3600


class _Success(Document, frozen=True, kw_only=True):
    uid: str


def save_record(run: RunRecord) -> None:
    """Saves the record, and removes expired ones.

    A run that succeeded is filed under its UID, which `_SUCCESS` names, and any other by its
    output.
    """
    file = _file("history", run.uid) if run.has_succeeded else _file("runs", run.output)
    with suppress(OSError, JobError, StoreError):  # a home folder may be read-only
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        save(Router(), str(file), run)
        if run.has_succeeded:
            _file("runs", run.output).unlink(missing_ok=True)
        for other in file.parent.glob("*.json"):
            if time.time() - other.stat().st_mtime > _CACHED_SECONDS:
                if _has_its_output(other):
                    other.touch()  # so it is looked at again in a week
                else:
                    other.unlink()


def forget_failure(output: str) -> None:
    with suppress(OSError):
        _file("runs", output).unlink()


def failed_runs(output: str | None = None) -> list[RunRecord]:
    """The recent runs that left neither an output nor working data: to `output`, or to any."""
    runs = []
    for file in [_file("runs", output)] if output else _file("runs", "").parent.glob("*.json"):
        with suppress(JobError, StoreError):
            runs.append(load(Router(), str(file), RunRecord))
    return [run for run in runs if time.time() - run.updated < _CACHED_SECONDS]


def history_of(store: Store, output: str) -> Entry | None:
    """The file with the record of the run that wrote this output."""
    with suppress(NotFound, Unreadable):
        uid = load(store, f"{output}/{SUCCESS}", _Success).uid
        if entry := store.stat(str(_file("history", uid))):
            return entry
    return next(filter(None, (store.stat(f"{output}/{name}") for name in HISTORY_NAMES)), None)


def find_run(store: Store, path: str) -> RunRecord | None:
    """The run whose scratch folder is `path`, or else the latest with that output."""
    if store.stat(f"{path}/{RUN_RECORD}"):
        with suppress(NotFound, Unreadable):
            return replace(load(store, f"{path}/{RUN_RECORD}", RunRecord), scratch=path)
    runs = runs_to(store, path)
    if history := history_of(store, path):
        with suppress(NotFound):  # the output may have been moved since
            runs.append(replace(load(store, history.url, RunRecord), output=path))
    return max(runs, key=lambda run: run.updated, default=None)


def latest_run(store: Store, output: str) -> RunRecord | None:
    runs = [*filter(None, [find_run(store, output)]), *failed_runs(output)]
    return max(runs, key=lambda run: run.updated, default=None)


def _has_its_output(file: Path) -> bool:
    """Whether the recorded run's output still exists.

    An output in a bucket is assumed to, since this process may have no access to it.
    """
    with suppress(JobError):
        run = load(Router(), str(file), RunRecord)
        return run.has_succeeded and bool(
            is_remote(run.output) or own_summary(Router(), run.output, run.uid)
        )
    return False


def _file(folder: str, key: str) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    name = hashlib.sha256(os.fsencode(key)).hexdigest()[:32]
    return Path(state, "podreduce", folder, f"{name}.json").absolute()
