"""Random graphs of steps, as a description, as a job's source, and as a sequential result.

Every function shows the order of its values. Keys and values are ints.
"""

import inspect
from collections import Counter
from functools import cache

from tests.support import detours
from tests.support.detours import after_detour, with_detour

KINDS = ["plain", "plain", "absent", "batched", "concurrent", "per task", "tables"]
_BEFORE = [None, None, None, "join", "join on", "numbered", "loop", "loop"]
_ONE_FOR_EACH_KEY = ("weighted", "sum", "first")


def draw_graph(dice, most_steps=6):
    """A step reads `origins`: earlier steps by name, and the input `x` or `y`."""
    steps = _draw_steps(dice, dice.randint(2, most_steps), [], "s")
    read = {
        name
        for step in with_bodies(steps)
        for name in (*step["origins"], step["side"], step["right"])
    }
    for step in steps[:-1]:
        step["is_output"] = step["name"] not in read or dice.random() < 0.1
    return steps


def _draw_steps(dice, count, outer, prefix):
    """In a loop's body, the last of `outer` is the loop, and each step reads the one before."""
    steps = []
    for number in range(count):
        earlier = [*outer, *steps]
        names = [step["name"] for step in earlier]
        origins = dice.sample(["x", "y", *names], dice.choice([1, 1, 2]))
        if outer or (number and dice.random() < 0.6):
            origins = list(dict.fromkeys([names[-1], *origins[1:]]))
        if set(origins) == {"x", "y"}:  # with no job among them, inputs come as the spec lists them
            origins.sort()
        unique = [step["name"] for step in earlier if step["reduce"] in _ONE_FOR_EACH_KEY]
        reduce = dice.choice([None, None, "weighted", "sorted", *_ONE_FOR_EACH_KEY])
        if outer and number == count - 1:  # or the pairs would multiply with each round
            reduce = dice.choice(_ONE_FOR_EACH_KEY)
        step = {
            "name": f"{prefix}{number}",
            "origins": {o: "plain" if o in ("x", "y") else dice.choice(KINDS) for o in origins},
            "side": dice.choice(unique) if unique and dice.random() < 0.4 else None,
            "reduce": reduce,
            # More than one hashed partition would give an order that only podreduce knows.
            "reducers": dice.choice([None, 1, 2, 3]) if reduce else None,
            "emits": dice.random() < 0.3,
            # These are applied to its first origin, before its map.
            "right": None,
            "before": dice.choice(_BEFORE) if origins[0] in names else None,
        }
        if step["before"] in ("join", "join on"):
            step["right"] = dice.choice(names)
        elif step["before"] == "loop" and len(prefix) < 4:
            loop = {"name": f"{step['name']}L", "reduce": None}
            body = _draw_steps(dice, dice.randint(1, 2), [*earlier, loop], f"{step['name']}b")
            step |= {"body": body, "times": dice.randint(1, 3)}
        steps.append(step)
    return steps


def enrich(dice, steps):
    """Adds the features that only the differential test draws."""
    for step in with_bodies(steps):
        reads_a_step = next(iter(step["origins"])) not in ("x", "y")
        step["detour"] = (
            dice.choice(detours.DETOURS) if reads_a_step and dice.random() < 0.4 else None
        )
        step["how"] = dice.choice([None, "inner", "semi", "anti"])
        step["is_unnamed"] = dice.random() < 0.4
        step["has_partition_by"] = (step["reducers"] or 1) > 1 and dice.random() < 0.3
        step["has_bad_records"] = "per task" not in step["origins"].values() and dice.random() < 0.2
        step["reads_itself"] = not reads_a_step and dice.random() < 0.3


def with_bodies(steps):
    return [each for step in steps for each in (step, *with_bodies(step.get("body", [])))]


def join_key(key, value):
    return value % 7


def joined(key, pair):
    value, matches = pair
    return [(key, (value + sum(at * each for at, each in enumerate(matches, 1))) % 1000)]


def joined_once(key, pair):
    return [(key, (pair[0] + 2 * pair[1]) % 1000)]


def read_lines(path, file):
    return ((path, line) for line in file.read().decode().splitlines())


def renumbered(number, pair):
    return [(pair[0], (pair[1] + number) % 1000)]


def mapped(effects, step, key, value, side_table):
    if isinstance(value, dict):  # a sample from a tar
        value = value["txt"].decode()
    if isinstance(value, str):
        key, value = map(int, value.split())
    is_bad = step.get("has_bad_records") and value % 5 == 0
    if is_bad and "skips" not in effects.params:
        return []
    effects.count(f"mapped by {step['name']}")
    if step["emits"] and value % 3 == 0:
        effects.emit("emitted", step["name"], value)
    if is_bad:
        raise ValueError("this record is bad")
    extra = 0 if step["side"] is None else side_table().get(key, -1)
    return [((key + value * n) % 7, (value * 3 + n + extra) % 1000) for n in range(1 + value % 2)]


def reduced(effects, step, key, values):
    if step["reduce"] == "sum":
        return [(key, sum(values))]
    if step["reduce"] == "first":
        return [(key, values[0])]
    if step["reduce"] == "sorted":
        return [(key, value) for value in values]
    extra = 0 if step["side"] is None else len(effects.side["s"])
    return [(key, (extra + sum(at * value for at, value in enumerate(values, 1))) % 1000)]


def job_of(mr, steps):
    @cache
    def side_table():
        return dict(mr.side["s"])

    def map_of(step, kind):
        def plain(key, value):
            return mapped(mr, step, key, value, side_table)

        def many(pairs):
            return (pair for each in pairs for pair in plain(*each))

        return {
            "plain": plain,
            "absent": None,
            "batched": mr.batched(lambda keys, values: many(zip(keys, values, strict=True)), 3),
            "concurrent": mr.concurrent(plain, 2),
            "per task": mr.per_task(many),
            "tables": mr.tables(lambda _, t: many((r["key"], r["value"]) for r in t.to_pylist())),
        }[kind]

    def reduce_of(step):
        own = {None: None, "sum": sum, "first": mr.agg.first(), "sorted": None}
        return own.get(step["reduce"], lambda key, values: reduced(mr, step, key, values))

    def before(step, job):
        job = with_detour(mr, step["detour"], job) if step.get("detour") else job
        if step["right"]:
            on, how = join_key if step["before"] == "join on" else None, step.get("how")
            job = job.join(jobs[step["right"]], on, how=how)
            return job if how in ("semi", "anti") else job.then(joined_once if how else joined)
        if "body" in step:

            def body(latest):
                jobs[f"{step['name']}L"] = latest
                return build(step["body"])

            return job.repeat(body, times=step["times"])
        return job.numbered().then(renumbered) if step["before"] == "numbered" else job

    def build(steps):
        for step in steps:
            first, *others = (jobs.get(origin, origin) for origin in step["origins"])
            first = before(step, first)
            mappers = [map_of(step, kind) for kind in step["origins"].values()]
            settings = {
                "reduce": reduce_of(step),
                "sort_values_by": (lambda v: v % 10) if step["reduce"] == "sorted" else None,
                "reducers": step["reducers"],
                "total_order": (step["reducers"] or 1) > 1,
                "side": None if step["side"] is None else {"s": jobs[step["side"]]},
                "name": None if step.get("is_unnamed") else step["name"],
                # It rises with the key, so that the order of all parts is still known.
                "partition_by": (lambda key: key // 2) if step.get("has_partition_by") else None,
            }
            settings |= {"read": read_lines} if step.get("reads_itself") else {}
            if others or isinstance(first, str):
                job = mr.Job(dict(zip([first, *others], mappers, strict=True)), **settings)
            else:
                job = first.then(mappers[0], **settings)
            jobs[step["name"]] = job
        return job

    jobs = {}
    job = build(steps)
    return job.also(**{step["name"]: jobs[step["name"]] for step in steps if step.get("is_output")})


def source_of(steps):
    functions = (join_key, joined, joined_once, read_lines, renumbered, mapped, reduced, job_of)
    sources = map(inspect.getsource, (detours, *functions))
    return "\n".join(["from functools import cache", *sources, f"job = job_of(mr, {steps!r})\n"])


def draw_inputs(dice, steps):
    """The text of each input that the steps read, by name."""
    names = sorted({o for step in with_bodies(steps) for o in step["origins"] if o in ("x", "y")})
    return {
        name: "".join(
            f"{dice.randrange(7)} {dice.randrange(99)}\n" for _ in range(dice.randint(1, 30))
        )
        for name in names
    }


class Oracle:
    """A plain sequential run, with none of podreduce's code. The main output's name is empty."""

    def __init__(self, steps, inputs):
        self.counters, self.outputs, self.params = Counter(), {"emitted": []}, {}
        self._results = {
            n: [("", line) for line in text.splitlines()] for n, text in inputs.items()
        }
        self.outputs[""] = self._run(steps)

    def pairs_of(self, step):
        return self._results[step]

    def _run(self, steps):
        results = self._results
        for step in steps:
            given = [results[origin] for origin in step["origins"]]
            given[0] = self._before(step, given[0])
            self.side = {"s": dict(results.get(step["side"], []))}
            pairs = [
                pair
                for some, kind in zip(given, step["origins"].values(), strict=True)
                for each in some
                for pair in (
                    [each]
                    if kind == "absent"
                    else mapped(self, step, *each, lambda: self.side["s"])
                )
            ]
            results[step["name"]] = pairs = self._reduced(step, pairs) if step["reduce"] else pairs
            self.outputs |= {step["name"]: pairs} if step.get("is_output") else {}
        return pairs

    def _before(self, step, pairs):
        pairs = after_detour(self, step["detour"], pairs) if step.get("detour") else pairs
        if step["right"]:
            right = self._results[step["right"]]
            keys = [join_key(*pair) if step["before"] == "join on" else pair[0] for pair in pairs]
            found = ([value for key, value in right if key == wanted] for wanted in keys)
            matched, how = zip(pairs, found, strict=True), step.get("how")
            if how == "inner":
                return [joined_once(k, (v, m))[0] for (k, v), each in matched for m in each]
            if how:
                return [pair for pair, each in matched if bool(each) == (how == "semi")]
            return [joined(k, (v, each))[0] for (k, v), each in matched]
        for _ in range(step.get("times", 0)):
            self._results[f"{step['name']}L"] = pairs
            pairs = self._run(step["body"])
        if step["before"] == "numbered":
            return [renumbered(*each)[0] for each in enumerate(pairs)]
        return pairs

    def _reduced(self, step, pairs):
        if step["reduce"] == "sorted":
            pairs = sorted(pairs, key=lambda pair: pair[1] % 10)
        groups = {key: [v for k, v in pairs if k == key] for key in sorted(dict(pairs))}
        return [pair for group in groups.items() for pair in reduced(self, step, *group)]

    def count(self, name):
        self.counters[name] += 1

    def emit(self, output, key, value):
        self.outputs[output].append((key, value))
