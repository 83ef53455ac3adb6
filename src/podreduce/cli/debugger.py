"""Replaying a failed attempt in this process, into pdb. Nothing is written to the store."""

import contextlib
import pdb
import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from podreduce.common.frames import chained, file_of, is_ours, levels_of
from podreduce.errors import JobError, OutputLost, ProgramFailed
from podreduce.spec.names import WORK_KINDS
from podreduce.spec.protocol import Assignment
from podreduce.storage import Entry, Pending, Router, Store, Upload
from podreduce.workdir.access import Workdir
from podreduce.workdir.manifest import OutdatedWork
from podreduce.worker import explain
from podreduce.worker.context import TaskContext, open_workdir
from podreduce.worker.tasks.dispatch import run_task


def debug_attempt(store: Store, assignment: Assignment) -> bool:
    """Returns False if the task does not fail this time."""
    if assignment.kind not in WORK_KINDS:
        raise JobError(
            "NotDebuggable",
            f"Only map, merge and reduce tasks can be replayed, and not {assignment.task}.",
        )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        workdir = open_workdir(
            assignment, "debug", Path(folder).resolve(), router=_ReadOnly.of(store)
        )
        try:
            run_task(TaskContext(workdir, needs_whole_rows=True))
        except OutdatedWork:
            raise JobError(
                "NotDebuggable",
                "That attempt is from before an upgrade. Resume the job, and debug its next "
                "failure.",
            ) from None
        except OutputLost as error:
            raise JobError("NotDebuggable", f"The task's input is gone: {error}") from None
        except ProgramFailed as error:  # it has no Python frame to open
            raise JobError("UserError", str(error)) from None
        except (Exception, SystemExit) as error:
            _inspect(explain.original(error), workdir)
            return True
    return False


def _inspect(error: BaseException, workdir: Workdir) -> None:
    level = explain.user_level(error, workdir.local.code)
    if isinstance(error, JobError) and not explain.user_line(
        error, workdir.local.code, own_files_only=True
    ):
        raise error  # no function of the user's was running, so there is no frame to show
    print(explain.trace(error, workdir.local.code), end="", file=sys.stderr)
    if position := explain.position(workdir.progress):
        print(f"At {position}", file=sys.stderr)
    if level:
        level.tb_next = None  # pdb opens in the last frame
    levels = levels_of(error.__traceback__)
    pdb.post_mortem(chained([each for each in levels if not is_ours(file_of(each))] or levels))


class _Discarded(Upload):
    def __init__(self, url: str) -> None:
        self.pending = Pending(url, "", "")

    def write(self, data: bytes, /) -> int:
        self.pending = replace(self.pending, size=self.pending.size + len(data))
        return len(data)

    def finish(self) -> Pending:
        return self.pending

    def cancel(self) -> None:
        pass


class _ReadOnly(Router):
    _source: Store

    @classmethod
    def of(cls, source: Store) -> Any:
        def connect(**_: Any) -> "_ReadOnly":
            router = cls({})
            router._source = source
            return router

        return connect

    def list(self, folder: str, prefix: str = "") -> Iterator[Entry]:
        return self._source.list(folder, prefix)

    def walk(self, folder: str) -> Iterator[Entry]:
        return self._source.walk(folder)

    def stat(self, url: str) -> Entry | None:
        return self._source.stat(url)

    def stream(
        self, url: str, start: int = 0, end: int | None = None, etag: str | None = None
    ) -> Generator[bytes, None, None]:
        return self._source.stream(url, start, end, etag)

    def begin_upload(self, url: str, stamp: str) -> Upload:
        return _Discarded(url)

    def put(self, url: str, data: bytes) -> None:
        pass

    def sync_upload(self, upload: Pending) -> None:
        pass

    def delete(self, urls: Sequence[str]) -> None:
        pass

    def prune(self, folder: str) -> None:
        pass

    def complete(self, upload: Pending) -> None:
        pass

    def abort(self, upload: Pending) -> None:
        pass
