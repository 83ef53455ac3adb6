"""The records of local runs that ended with no output and no working data.

They are kept with the user's other state, so that a mistyped command leaves no trace in its folder.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from podreduce.errors import JobError
from podreduce.local.runs import RunRecord, find_run
from podreduce.store import Router, Store, StoreError
from podreduce.store.documents import load, save

_KEPT_SECONDS = 7 * 24 * 3600


def remember(run: RunRecord) -> None:
    with suppress(OSError, JobError, StoreError):  # a home folder may be read-only
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        save(Router(), str(_file(run.output)), run)
        for file in _folder().iterdir():
            if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                file.unlink()


def forget(output: str) -> None:
    with suppress(OSError):
        _file(output).unlink()


def remembered(output: str | None = None) -> list[RunRecord]:
    """Those aimed at `output`, or all."""
    runs = []
    for file in [_file(output)] if output else _folder().glob("*.json"):
        with suppress(JobError, StoreError):
            runs.append(load(Router(), str(file), RunRecord))
    return [run for run in runs if time.time() - run.updated < _KEPT_SECONDS]


def latest_run(store: Store, output: str) -> RunRecord | None:
    runs = [*filter(None, [find_run(store, output)]), *remembered(output)]
    return max(runs, key=lambda run: run.updated, default=None)


def _folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state, "podreduce", "runs").absolute()


def _file(output: str) -> Path:
    return _folder() / f"{hashlib.sha256(os.fsencode(output)).hexdigest()[:32]}.json"
