"""Reading and writing as tasks do, over a store in memory."""

import io
import tempfile
from contextlib import nullcontext

from podreduce.io.formats.records import Source
from podreduce.io.formats.writing import FileShape, write_files
from podreduce.io.inputs.reading import read_shard
from podreduce.io.inputs.splitting import plan_inputs
from podreduce.storage import Changed, Entry, NotFound

BUCKET = "s3://b/"
UNSPLIT = 1 << 40


class MemoryStore:
    """The reading half of a store. `chunk` is how many bytes arrive at a time."""

    def __init__(self, files, chunk=1 << 20):
        self.files = {BUCKET + name: data for name, data in files.items()}
        self.chunk = chunk
        self.reads = []
        self.lookups = 0

    def _entry(self, url):
        return Entry(url, len(self.files[url]), str(hash(self.files[url])))

    def list(self, folder, prefix=""):
        self.lookups += 1
        prefix = f"{folder.rstrip('/')}/{prefix}"
        return iter([self._entry(url) for url in sorted(self.files) if url.startswith(prefix)])

    def stat(self, url):
        self.lookups += 1
        return self._entry(url) if url in self.files else None

    def get(self, url):
        return self.files[url]

    def stream(self, url, start=0, end=None, etag=None):
        if url not in self.files:
            raise NotFound(url)
        if etag != self._entry(url).etag:
            raise Changed(url)
        data = self.files[url][start:end]
        self.reads.append(len(data))
        for at in range(0, len(data), self.chunk):
            yield data[at : at + self.chunk]


def refuse(bad):
    raise bad


def plan(store, path=BUCKET, split=UNSPLIT, **options):
    return plan_inputs(store, [Source(path=str(path), **options)], lambda total: split, 10**6)


def batches(store, planned, on_bad=refuse):
    for shard in planned.shards:
        yield from read_shard(store, planned.sources[shard.input], shard, on_bad)


def values(store, planned, on_bad=refuse):
    return [value for batch in batches(store, planned, on_bad) for value in batch.values]


def read(name, data, split=UNSPLIT, *, chunk=1 << 20, on_bad=refuse, **options):
    """The values in one file."""
    store = MemoryStore({name: data}, chunk)
    return values(store, plan(store, BUCKET + name, split, alias=name, **options), on_bad)


def read_at_every_split(name, data, **options):
    whole = read(name, data, **options)
    for split in range(1, len(data) + 1):
        assert read(name, data, split, chunk=split % 5 + 1, **options) == whole, split
    return whole


def write(pairs, format, compression=None, schema=None, **options):
    """The part's bytes, and what `write_files` says of them."""
    out = io.BytesIO()
    with tempfile.TemporaryDirectory() as spill:
        shape = FileShape(format, compression, schema=schema, **options)
        written = write_files([("", pairs)], lambda folder: nullcontext(out), shape, spill)
    return out.getvalue(), written
