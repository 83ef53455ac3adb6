"""Random edits to random graphs, with kills and resumes between them. No result may be stale."""

import random
import sys
from itertools import count

import pytest

import podreduce as mr
from podreduce.cache import hooks, keys, paths, values
from podreduce.job.packaging.bundle import bundle_named
from podreduce.spec.protocol import Failure, Report
from tests.support import graphs
from tests.support.dying import Death
from tests.support.inline import InlineJob, job_spec

pytestmark = pytest.mark.usefixtures("clock")

KNOBS = {
    "constant": "CONSTANT",
    "sibling": "sibling.knob()",
    "library": "lazily()",
    "data": "int(open(mr.params['folder'] + '/data').read())",
    "side": "int(open('side').read())",
    "variable": "int(os.environ['KNOB'])",
    "param": "int(mr.params['param'])",
    "loaded": "LOADED",
}
EDITABLE = """
import os, sibling
CONSTANT, LOADED = {constant}, int(mr.params["loaded"])
def lazily():
    import library
    return library.KNOB
knobs = {knobs}
plain = mapped
def mapped(effects, step, *record):
    knob = knobs[step["name"]]()
    return [(key, (value + knob) % 1000) for key, value in plain(effects, step, *record)]
"""


class Edits:
    def __init__(self, seed, folder, monkeypatch):
        self.dice = dice = random.Random(seed)
        self.folder, self.monkeypatch, self.trace, self.outputs = folder, monkeypatch, [], count()
        self.steps = graphs.draw_graph(dice, most_steps=4)
        self.inputs = graphs.draw_inputs(dice, self.steps)
        self.named = [name for name in graphs.Oracle(self.steps, self.inputs).outputs if name]
        self.knobs = {
            step["name"]: dice.choice(list(KNOBS)) for step in graphs.with_bodies(self.steps)
        }
        self.values = dict.fromkeys(KNOBS, 0)
        (folder / "lib").mkdir(parents=True)
        monkeypatch.syspath_prepend(folder / "lib")
        monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def play(self, edits):
        right = self.outcome(self.job().run())
        assert self.outcome(self.job(is_cached=True).run()) == right
        for _ in range(edits):
            if self.dice.random() < 0.5:
                self.edit([*self.knobs.values(), "input"])
                job = self.killed_at_times(self.job(is_cached=True)).run()
            else:
                job = self.resumed_after_an_edit()
            right = self.outcome(self.job().run())
            assert self.outcome(job) == right, self.trace
        self.job(is_cached=True).run()
        again = self.job(is_cached=True).run()
        assert self.outcome(again) == right and again.ran == ["plan", "commit", "cleanup"]

    def edit(self, choices):
        self.trace.append(what := self.dice.choice(choices))
        if what == "input":
            self.inputs[self.dice.choice(sorted(self.inputs))] += f"{self.dice.randrange(7)} 5\n"
        else:
            self.values[what] = (self.values[what] + self.dice.choice([1, 2])) % 3
        return what

    def killed_at_times(self, job):
        dice, survive, kills = self.dice, job.execute, self.dice.sample(range(1, 12), 2)
        job.execute = lambda told, uid: (
            Death(dice.randint(1, 25), True).run(job.spec, told, uid)
            if len(job.ran) in kills
            else survive(told, uid)
        )
        return job

    def resumed_after_an_edit(self):
        self.edit(list(self.knobs.values()))
        job, failing = self.job(is_cached=self.dice.random() < 0.5), self.dice.randint(2, 9)
        survive, failure = job.execute, Report(failure=Failure("UserError", "a fault", fatal=True))
        job.execute = lambda told, uid: (
            failure if len(job.ran) == failing or told.kind == "commit" else survive(told, uid)
        )
        assert job.run().status.phase == "Failed"
        job.execute = survive
        what = self.edit(sorted({*self.knobs.values(), "input"} - {"param", "loaded"}))
        code = self.write()
        return job.resume(**code) if what in ("constant", "sibling", "side") else job.resume()

    def write(self):
        folder, now = self.folder, self.values
        knobs = ", ".join(f"{name!r}: lambda: {KNOBS[knob]}" for name, knob in self.knobs.items())
        editable = EDITABLE.format(constant=now["constant"], knobs=f"{{{knobs}}}")
        texts = {
            "job.py": f"import podreduce as mr\n{graphs.source_of(self.steps)}{editable}",
            "sibling.py": f"def knob(): return {now['sibling']}",
            "lib/library.py": f"KNOB = {now['library']}",
            "data": str(now["data"]),
            "side": str(now["side"]),
        }
        for name, text in (texts | self.inputs).items():
            if not (folder / name).exists() or (folder / name).read_text() != text:
                (folder / name).write_text(text)
        self.monkeypatch.setenv("KNOB", str(now["variable"]))
        (bundle := folder / f"{next(self.outputs)}.zip").write_bytes(
            bundle_named(f"{folder}/job.py")
        )
        return {"python": None, "bundle": str(bundle), "files": [f"{folder}/side"]}

    def job(self, is_cached=False):
        code, folder = self.write(), self.folder
        out = f"{folder}/out{next(self.outputs)}"
        params = {name: str(self.values[name]) for name in ("param", "loaded")}
        spec = job_spec(
            "",
            [{"name": name, "path": f"{folder}/{name}"} for name in self.inputs],
            {"path": out, "format": "pairs"},
            code=code,
            namedOutputs={name: {"path": f"{out}-{name}"} for name in self.named},
            params=params | {"folder": str(folder)},
            cache={"path": f"{folder}/cache"} if is_cached else None,
            splitSize=150,
        )
        return InlineJob(spec)

    def outcome(self, job):
        result = job.result()
        pairs = [list(mr.read_pairs(each)) for each in (result.output, *result.outputs.values())]
        return pairs, {name: n for name, n in result.counters.items() if "." not in name}


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.repeat] * (n >= 1)) for n in range(60)]
)
def test_neither_the_cache_nor_a_resume_changes_a_result(tmp_path, monkeypatch, seed):
    Edits(seed, tmp_path, monkeypatch).play(3)


def nothing(*_):
    return None


PLANTED = {
    "variable": (hooks.PythonReads, "on_variable", nothing),
    "data": (paths.PathUses, "of", nothing),
    "library": (paths.PathUses, "of", nothing),
    "param": (hooks.PythonReads, "on_param", nothing),
    "constant": (values.Walk, "_add_global", nothing),
    "input": (keys, "digest", lambda *_: "0" * 32),
}


@pytest.mark.repeat_except(knob="data")
@pytest.mark.repeat_except(knob="constant")
@pytest.mark.repeat_except(knob="input")
@pytest.mark.parametrize("knob", PLANTED)
def test_a_missed_dependency_is_caught(tmp_path, monkeypatch, knob):
    edits = Edits(0, tmp_path, monkeypatch)
    edits.knobs = dict.fromkeys(edits.knobs, "side" if knob == "input" else knob)
    monkeypatch.setattr(*PLANTED[knob])
    with pytest.raises(AssertionError):
        edits.play(6)
