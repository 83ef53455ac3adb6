"""A bucket that makes up a large job's input, and all that its finished tasks have left.

Those objects are made when they are asked for, with names and ETags as long as those on S3. What
the control tasks write goes to a folder.
"""

import io
from collections.abc import Generator, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec

from podreduce.common.progress import Progress
from podreduce.io.formats.names import part_name
from podreduce.shuffle import Collector
from podreduce.spec.protocol import Assignment
from podreduce.storage import Entry, Pending, Router, Store, Upload
from podreduce.storage.base import PART_BYTES
from podreduce.storage.etags import without_etags
from podreduce.storage.folder import FolderStore
from podreduce.workdir.access import UploadRecord
from podreduce.workdir.counters import Counters
from podreduce.workdir.files import TaskFiles
from podreduce.workdir.history import AttemptRecord
from podreduce.workdir.layout import ReceiptName, Scratch, output_name
from podreduce.workdir.partitions import footer, sizes_for_receipt
from podreduce.workdir.receipts import Receipt
from podreduce.workdir.results import Stored
from podreduce.workdir.stages import Size, Stage

BUCKET = "s3://a-bucket-of-ours"
INPUT = f"{BUCKET}/datasets/crawl/2004-12"
OUTPUT = f"{BUCKET}/results/sorted"
SCRATCH = Scratch(f"{BUCKET}/results/_podreduce/{'j' * 36}")

_MADE_UP = "made-up"  # begins the UID of each attempt that never ran
_UPLOAD_ID_LENGTH = 128


class MadeUpJob(NamedTuple):
    """A sort: each of `maps` files has `map_bytes`, and so has the output of its map."""

    folder: Path
    maps: int
    reducers: int
    map_bytes: int
    finished: Sequence[Stage] = ()


class MadeUpRouter(Router):
    """Sends every request for the bucket to a `_Bucket`."""

    def __init__(self, job: MadeUpJob, assignment: Assignment) -> None:
        super().__init__()
        self._bucket = _Bucket(job, assignment)

    def _for(self, url: str) -> Store:
        return self._bucket


class _Bucket(FolderStore):
    """Every map's output claims its full size, but holds one pair in each partition."""

    def __init__(self, job: MadeUpJob, assignment: Assignment) -> None:
        super().__init__()
        self._job, self._assignment = job, assignment
        self._stages = {stage.uid: stage for stage in job.finished}

    def list(self, folder: str, prefix: str = "") -> Iterator[Entry]:
        return iter(sorted(e for e in self.walk(folder) if e.url.startswith(f"{folder}/{prefix}")))

    def walk(self, folder: str) -> Iterator[Entry]:
        local = str(self._job.folder)
        written = self._walk(self._local(folder), frozenset())
        made_up = (
            entries
            for parent, entries in self._made_up_folders()
            if f"{parent}/".startswith(f"{folder}/") and not self._removal_mark(parent).exists()
        )
        return chain((e._replace(url=e.url.replace(local, BUCKET)) for e in written), *made_up)

    def stat(self, url: str) -> Entry | None:
        if url.startswith(f"{INPUT}/") and url.endswith(".txt"):
            return Entry(url, self._job.map_bytes, _etag(_number_in(url)))
        return super().stat(self._local(url))

    def stream(
        self, url: str, start: int = 0, end: int | None = None, etag: str | None = None
    ) -> Generator[bytes, None, None]:
        if document := self._document(url):
            yield msgspec.json.encode(document)
        elif "/data/" in url:
            runs, _, ending = self._map_output
            shift = self._job.map_bytes - len(ending)
            yield ending[start - shift : end - shift] if start >= shift else runs[start:end]
        else:
            yield from super().stream(self._local(url), start, end)

    def put(self, url: str, data: bytes) -> None:
        super().put(self._local(url), data)

    def put_durably(self, url: str, data: bytes) -> None:
        self.put(url, data)

    def sync(self, folders: Sequence[str]) -> None:
        pass

    def delete(self, urls: Sequence[str]) -> None:
        super().delete([self._local(url) for url in urls if _MADE_UP not in url])

    def prune(self, folder: str) -> None:
        for parent, _ in self._made_up_folders():
            if parent.startswith(folder):
                self._removal_mark(parent).touch()

    def begin_upload(self, url: str, stamp: str) -> Upload:
        return super().begin_upload(self._local(url), stamp)

    def is_pending(self, upload: Pending) -> bool:
        return _MADE_UP in upload.stamp or super().is_pending(upload)

    def complete(self, upload: Pending) -> None:
        if _MADE_UP not in upload.stamp:
            super().complete(upload)

    def _local(self, url: str) -> str:
        return url.replace(BUCKET, str(self._job.folder))

    def _removal_mark(self, folder: str) -> Path:
        return self._job.folder / f"removed{folder.replace('/', '-')}"

    def _made_up_folders(self) -> Iterator[tuple[str, Iterator[Entry]]]:
        names = (f"{INPUT}/pages-{number}.txt" for number in range(self._job.maps))
        yield INPUT, map(self.stat, names)
        for stage in self._stages.values():
            yield SCRATCH.receipts(stage.uid), self._receipts(stage)
            yield SCRATCH.uploads, _records(SCRATCH.uploads, stage)
            yield SCRATCH.history, _records(SCRATCH.history, stage)
            yield SCRATCH.results(stage.uid), self._results(stage)

    def _receipts(self, stage: Stage) -> Iterator[Entry]:
        for task in range(stage.tasks):
            name = ReceiptName(task, 0, _uid(stage, task))
            yield Entry(SCRATCH.receipt(stage.uid, name), 1000 + task, _etag(task))

    def _results(self, stage: Stage) -> Iterator[Entry]:
        for dataset in stage.makes:
            for task in range(stage.tasks):
                name = output_name(_uid(stage, task), stage.tasks)
                url = SCRATCH.result_file(stage.uid, dataset, name)
                yield Entry(url, self._task_bytes(stage), _etag(task))

    def _document(self, url: str) -> msgspec.Struct | None:
        if "/receipts/" in url:
            return self._receipt(self._stages[url.split("/")[-2]], ReceiptName.of(url).task)
        if url.startswith(SCRATCH.uploads):
            return UploadRecord(upload=Pending(url, "u" * _UPLOAD_ID_LENGTH, _MADE_UP))
        if url.startswith(SCRATCH.history):
            numbers = dict.fromkeys(("started", "updated", "records", "log_bytes"), 1000)
            return AttemptRecord(
                uid=url[-41:-5], assignment=self._assignment, node="a-node", ended=True, **numbers
            )
        return None

    def _receipt(self, stage: Stage, task: int) -> Receipt:
        uid, size = _uid(stage, task), self._task_bytes(stage)
        if not stage.makes:
            return Receipt(counters=Counters(), files=[self._part(stage, task)])
        sizes = self._map_output[1]
        if stage.merge:
            count = len(stage.merge.partitions(task % stage.merge.bands, self._job.reducers))
            sizes = [size // count] * count
        stored = Stored(
            name=output_name(uid, stage.tasks),
            size=Size(size, size, size // 100),
            sizes=sizes_for_receipt(sizes, stage),
            key_kinds=[] if stage.merge else ["str"],
        )
        return Receipt(counters=Counters(), results={stage.makes[0]: stored})

    def _part(self, stage: Stage, task: int) -> TaskFiles:
        size, url = self._task_bytes(stage), f"{OUTPUT}/{part_name(task, 'text', None)}"
        etags = tuple(map(_etag, range(size // PART_BYTES)))
        upload = Pending(url, "u" * _UPLOAD_ID_LENGTH, _uid(stage, task), size, etags)
        upload = without_etags(self, upload, SCRATCH.new_etags())
        return TaskFiles("", stage.number, task, task, [upload], None)

    def _task_bytes(self, stage: Stage) -> int:
        return self._job.map_bytes * self._job.maps // stage.tasks

    @cached_property
    def _map_output(self) -> tuple[bytes, Sequence[int], bytes]:
        """Its runs, their sizes and its footer."""
        job, out = self._job, io.BytesIO()
        options = {"memory": 1 << 26, "spill_dir": str(job.folder), "progress": Progress()}
        collector = Collector(reducers=job.reducers, partition_of=int, **options)
        collector.extend((partition, 1) for partition in range(job.reducers))
        sizes = collector.finish(out)
        return out.getvalue(), sizes, footer(sizes)


def _records(folder: str, stage: Stage) -> Iterator[Entry]:
    for task in range(stage.tasks):
        yield Entry(f"{folder}/{_uid(stage, task)}.json", 1000 + task, _etag(task))


def _uid(stage: Stage, task: int) -> str:
    return f"{_MADE_UP}-{stage.number:03}-{task:024}"


def _etag(number: int) -> str:
    return f"{number:032x}"


def _number_in(url: str) -> int:
    return int(url.removesuffix(".txt").rpartition("-")[2])
