"""A job, its files and its cache, under seeded changes. The cache must change no result."""

import gzip
import random
from itertools import count

from podreduce.io.outputs.reading import result_as_text
from podreduce.io.outputs.success import read_result
from podreduce.job.packaging.bundle import bundle_named
from podreduce.storage import Router
from tests.support.inline import InlineJob, job_spec

JOB = """
import podreduce as mr
from sibling import from_sibling, only_for_reduce

CONSTANT = {constant}  # {comment}

def helper(text):
    return text + "h{helper}"

def records(path, line):
    mr.count("lines")
    mr.count(line[0])
    mr.emit("log", path, line)
    marks = ["m{map}", CONSTANT, from_sibling(), open("side.txt").read(), mr.params["p"]]
    yield line[0], helper(f"{{path}} {{line}} {{marks}}")

def listed(key, values):
    yield key, [*values, {reduce}, only_for_reduce()]

job = mr.Job(map=records{rest})
"""
SIBLING = """
def from_sibling():
    return {sibling}

def only_for_reduce():
    return {reduce_helper}
"""
SHAPES = [", reduce=listed", "", ").then(reduce=listed"]
OF_THE_MAP = ["constant", "helper", "map", "sibling", "side", "param", "skip_rows"]
OF_THE_REST = ["comment", "reduce", "reduce_helper"]


class History:
    def __init__(self, seed, folder):
        self.draw = draw = random.Random(seed)
        self.folder, self.trace, self._serials = folder, [], count()
        self.shape = SHAPES[seed % 3]
        # Either each file is a shard, or files are cut and packed together.
        self.is_packed = draw.random() < 0.5
        self.settings = dict.fromkeys([*OF_THE_MAP, *OF_THE_REST, "reducers"], 0)
        self.files, self.known, self.damaged = {}, set(), 0
        (folder / "in").mkdir(parents=True)
        for _ in range(3):
            self.add_at_the_end()

    def play(self, changes):
        self.check(None)
        kinds = [self.add_at_the_end, self.add_anywhere, self.rewrite, self.rename, self.remove]
        kinds += [self.damage, self.damage, *[self.edit] * 8]
        for _ in range(changes):
            change = self.draw.choice(kinds)
            self.trace.append(change.__name__)
            self.check(change())

    # Each change returns the most bytes that a packed job may have to map, if that is known.

    def add_at_the_end(self):
        return self._write(f"z{next(self._serials):03}")

    def add_anywhere(self):
        self._write(f"{self.draw.choice('az')}{self.draw.randrange(9):03}{next(self._serials)}")

    def rewrite(self):
        self._write(self.draw.choice(sorted(self.files)))

    def rename(self):
        old, new = self.draw.choice(sorted(self.files)), f"r{next(self._serials)}"
        self._path(old).rename(self._path(new))
        self.files[new] = self.files.pop(old)

    def remove(self):
        if len(self.files) > 1:
            self._path(name := self.draw.choice(sorted(self.files))).unlink()
            del self.files[name]

    def edit(self):
        self.trace.append(name := self.draw.choice(sorted(self.settings)))
        self.settings[name] ^= 1
        return 0 if name in OF_THE_REST else None

    def damage(self):
        # In the order of the tasks, since names in the cache differ from run to run.
        files = sorted((self.folder / "cache").rglob("*.*"), key=lambda p: p.name.split(".")[1:2])
        data = bytearray((path := self.draw.choice(files)).read_bytes())
        self.trace.append((how := self.draw.choice(["delete", "cut", "flip"]), path.suffix))
        self.damaged += 1
        if how == "delete" or not data:
            return path.unlink()
        data[self.draw.randrange(len(data))] ^= 1
        path.write_bytes(data[:-1] if how == "cut" else data)
        return None

    def check(self, most_bytes):
        job = self._run("cached", cache={"path": f"{self.folder}/cache"})
        assert self._outcome(job) == self._outcome(self._run("plain")), self.trace
        counters = job.result().counters
        mapped = len({task for task in job.ran if task.startswith("map-")})
        assert mapped + counters.get("map.reused_tasks", 0) == job.first_maps
        if not self.is_packed:
            code = [self.settings[name] for name in OF_THE_MAP]
            code += [self.settings["reducers"]] if self.shape == SHAPES[0] else []
            wanted = {(*code, *file) for file in self.files.items()}
            assert mapped <= len(wanted - self.known) + self.damaged, self.trace
            self.known |= wanted
        elif most_bytes is not None and not self.damaged:
            fresh = counters["map.input_bytes"] - counters.get("map.reused_bytes", 0)
            assert fresh <= most_bytes, self.trace

    def _path(self, name):
        return self.folder / "in" / (name if self.is_packed else f"{name}.gz")

    def _write(self, name):
        """All files have the same size, so that only their identity tells them apart."""
        text = "".join(
            f"{self.draw.choice('abc')}{self.draw.randrange(100):02}\n" for _ in range(6)
        )
        self._path(name).write_bytes(
            text.encode() if self.is_packed else gzip.compress(text.encode(), 0)
        )
        self.files[name] = next(self._serials)
        return len(text)

    def _run(self, name, **fields):
        folder, settings = self.folder, self.settings
        (folder / "job.py").write_text(JOB.format(rest=self.shape, **settings))
        (folder / "sibling.py").write_text(SIBLING.format(**settings))
        (folder / "side.txt").write_text(str(settings["side"]))
        (folder / "code.zip").write_bytes(bundle_named(f"{folder}/job.py"))
        spec = job_spec(
            "",
            [{"path": f"{folder}/in", "alias": "in", "skipRows": settings["skip_rows"]}],
            {"path": f"{folder}/{name}", "overwrite": True},
            code={"python": None, "bundle": f"{folder}/code.zip", "files": [f"{folder}/side.txt"]},
            namedOutputs={"log": {"path": f"{folder}/{name}-log"}},
            params={"p": str(settings["param"])},
            reducers=2 + settings["reducers"],
            splitSize=37 if self.is_packed else 1,
            **fields,
        )
        return InlineJob(spec).run()

    def _outcome(self, job):
        result, store = job.result(), Router()
        log = b"".join(result_as_text(store, read_result(store, result.outputs["log"])))
        own = {name: n for name, n in result.counters.items() if "." not in name}
        parts = job.parts() if self.shape else b"".join(job.parts())
        return parts, log, own, result.counters["map.input_records"]
