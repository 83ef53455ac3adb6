"""Small jobs that log each call of their function."""

from itertools import count
from pathlib import Path

from tests.support.inline import InlineJob, job_spec

# `call` logs each call, and fails the first attempt at its fifth.
TOP = """
import functools, itertools, os, random, sqlite3, time
import numpy

def call(*records):
    with open(mr.params["log"], "a") as log:
        log.write(f"{records[0]}\\n")
        size = log.tell()
    if size == 10 and "fails" in mr.params:
        raise OSError("the service is down")
    mr.count("calls")
    mr.emit("log", None, {"record": str(records[0])})
    return "".join(map(str, records))
"""
KINDS = {
    "map": "mr.Job(map=lambda _, row: [(row['n'], call(row['n']))])",
    "batches": "mr.Job(map=mr.batched(lambda _, rows: [(1, call(rows[0]['n']))], 1))",
    "concurrent": "mr.Job(map=mr.concurrent(lambda _, row: [(1, call(row['n']))], 1))",
    "reduce": "mr.Job(lambda _, r: [(r['n'], 1)], reduce=lambda k, v: [(k, call(k, sum(v)))])",
    "aggregated": "mr.Job(lambda _, r: [(1, len(call(r['n'])))], reduce=mr.agg.mean())",
    "combined": "mr.Job(lambda _, r: [(1, call(r['n']))], combine=joined, reduce=joined)",
    "later": "mr.Job(lambda _, r: [(r['n'], 1)], reduce=sum).then(lambda *p: [(1, call(*p))])",
    "tables": "mr.Job(map=mr.tables(lambda _, t: (call(t['n'][0]), t)[1]))",
}
JOINED = "def joined(key, values): yield key, ''.join(values)\n"


class Jobs:
    """Runs jobs on eight files of one row each, which make one task."""

    def __init__(self, folder):
        self.folder, self._serials = folder, count()
        self.write(range(8))

    def write(self, numbers):
        (self.folder / "in").mkdir(exist_ok=True)
        for at, number in enumerate(numbers):
            self.fill(at, [number])

    def fill(self, at, numbers):
        """Gives one of the files a row for each number."""
        (self.folder / f"in/{at}.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in numbers))

    def job(self, source, fails=False, params=(), **fields):
        out = f"{self.folder}/out{next(self._serials)}"
        (log := self.folder / "log").write_text("")
        spec = job_spec(
            TOP + JOINED + source,
            [{"path": f"{self.folder}/in"}],
            {"path": out, "format": "jsonl"},
            namedOutputs={"log": {"path": f"{out}-log"}},
            params={"log": str(log), **dict(params)} | ({"fails": ""} if fails else {}),
            **{"reducers": 1 if "reduce" in source else None} | fields,
        )
        return InlineJob(spec)

    def cached(self, source, cache=(), **fields):
        return self.job(
            source, cache={"path": f"{self.folder}/cache", **dict(cache)}, **fields
        ).run()

    @property
    def calls(self):
        return len((self.folder / "log").read_text().split())


def outcome(job):
    result = job.result()
    emitted = [path.read_bytes() for path in sorted(Path(result.outputs["log"]).glob("part-*"))]
    counters = {n: c for n, c in result.counters.items() if "replayed" not in n}
    return job.parts(), emitted, counters


def with_state(top, expression):
    return (
        f"{top}\ndef m(_, row):\n n = row['n']\n yield call(n), str({expression})\njob = mr.Job(m)"
    )
