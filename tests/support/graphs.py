"""Random graphs of steps, as a description, as a job's source, and as a sequential result.

Every function shows the order of its values. Keys and values are ints.
"""

import inspect
from collections import Counter

KINDS = ["plain", "plain", "absent", "batched", "concurrent", "per task", "tables"]


def draw_graph(dice, most_steps=6):
    """A step reads `origins`: earlier steps by number, and the input `x` or `y`."""
    steps = []
    for number in range(dice.randint(2, most_steps)):
        origins = dice.sample(["x", "y", *[*range(number)]], dice.choice([1, 1, 2]))
        if number and dice.random() < 0.6:
            origins = list(dict.fromkeys([number - 1, *origins[1:]]))
        if set(origins) == {"x", "y"}:  # with no job among them, inputs come as the spec lists them
            origins.sort()
        unique = [at for at, step in enumerate(steps) if step["reduce"] in ("weighted", "sum")]
        reduce = dice.choice([None, None, "weighted", "weighted", "sum", "sorted"])
        steps.append(
            {
                "name": f"s{number}",
                "origins": {
                    o: "plain" if o in "xy" else dice.choice(KINDS) for o in map(str, origins)
                },
                "side": dice.choice(unique) if unique and dice.random() < 0.4 else None,
                "reduce": reduce,
                # More than one hashed partition would give an order that only podreduce knows.
                "reducers": dice.choice([None, 1, 2, 3]) if reduce else None,
                "emits": dice.random() < 0.3,
            }
        )
    read = {origin for step in steps for origin in step["origins"]}
    read |= {str(step["side"]) for step in steps}
    for number, step in enumerate(steps[:-1]):
        step["is_output"] = str(number) not in read or dice.random() < 0.1
    return steps


def mapped(effects, step, key, value):
    if isinstance(value, str):
        key, value = map(int, value.split())
    effects.count(f"mapped by {step['name']}")
    if step["emits"] and value % 3 == 0:
        effects.emit("emitted", step["name"], value)
    extra = 0 if step["side"] is None else effects.side["s"].get(key, -1)
    return [((key + value * n) % 7, (value * 3 + n + extra) % 1000) for n in range(1 + value % 2)]


def reduced(effects, step, key, values):
    if step["reduce"] == "sum":
        return [(key, sum(values))]
    if step["reduce"] == "sorted":
        return [(key, value) for value in values]
    extra = 0 if step["side"] is None else len(effects.side["s"])
    return [(key, (extra + sum(at * value for at, value in enumerate(values, 1))) % 1000)]


def job_of(mr, steps):
    def map_of(step, kind):
        def plain(key, value):
            return mapped(mr, step, key, value)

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
        own = {None: None, "sum": sum, "sorted": None}
        return own.get(step["reduce"], lambda key, values: reduced(mr, step, key, values))

    jobs = []
    for step in steps:
        maps = {
            o if o in "xy" else jobs[int(o)]: map_of(step, k) for o, k in step["origins"].items()
        }
        settings = {
            "reduce": reduce_of(step),
            "sort_values_by": (lambda value: value % 10) if step["reduce"] == "sorted" else None,
            "reducers": step["reducers"],
            "total_order": (step["reducers"] or 1) > 1,
            "side": None if step["side"] is None else {"s": jobs[step["side"]]},
            "name": step["name"],
        }
        (first, mapper), *others = maps.items()
        is_then = not others and not isinstance(first, str)
        jobs.append(first.then(mapper, **settings) if is_then else mr.Job(maps, **settings))
    named = zip(steps, jobs, strict=True)
    return jobs[-1].also(**{step["name"]: job for step, job in named if step.get("is_output")})


def source_of(steps):
    functions = "\n".join(map(inspect.getsource, (mapped, reduced, job_of)))
    return f"{functions}\njob = job_of(mr, {steps!r})\n"


def draw_inputs(dice, steps):
    """The text of each input that the steps read, by name."""
    names = sorted({origin for step in steps for origin in step["origins"] if origin in "xy"})
    return {
        name: "".join(
            f"{dice.randrange(7)} {dice.randrange(99)}\n" for _ in range(dice.randint(1, 30))
        )
        for name in names
    }


class Oracle:
    """A plain sequential run, with none of podreduce's code. The main output's name is empty."""

    def __init__(self, steps, inputs):
        self.counters, self.outputs = Counter(), {"emitted": []}
        results = {
            name: [("", line) for line in text.splitlines()] for name, text in inputs.items()
        }
        for number, step in enumerate(steps):
            self.side = {"s": dict(results.get(str(step["side"]), []))}
            pairs = [
                pair
                for origin, kind in step["origins"].items()
                for each in results[origin]
                for pair in ([each] if kind == "absent" else mapped(self, step, *each))
            ]
            results[str(number)] = pairs = self._reduced(step, pairs) if step["reduce"] else pairs
            self.outputs |= {step["name"]: pairs} if step.get("is_output") else {}
        self.outputs[""] = pairs

    def _reduced(self, step, pairs):
        if step["reduce"] == "sorted":
            pairs = sorted(pairs, key=lambda pair: pair[1] % 10)
        groups = {key: [v for k, v in pairs if k == key] for key in sorted(dict(pairs))}
        return [pair for group in groups.items() for pair in reduced(self, step, *group)]

    def count(self, name):
        self.counters[name] += 1

    def emit(self, output, key, value):
        self.outputs[output].append((key, value))
