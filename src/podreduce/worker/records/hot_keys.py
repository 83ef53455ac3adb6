"""Noticing that one key is why a reducer was slow."""

from podreduce.common.messages import brief
from podreduce.shuffle import Merger
from podreduce.spec.protocol import Assignment
from podreduce.workdir.counters import Counters
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.plan import Action

SLOW_SECONDS = 1.0
_FEWEST_VALUES = 1000
_SKEWED_FROM = 2  # times the mean of the other reducers' records


def warn_of_a_hot_key(
    counters: Counters, merger: Merger, seconds: float, task: Assignment, manifest: Manifest
) -> None:
    key, values = merger.heaviest
    own = merger.pairs_in
    maps = manifest.graph.function(Action(manifest.stage.step, 0))
    shuffled = manifest.counters.built_in.get(f"{maps}.shuffled_records", 0)
    reducers = manifest.stage.reducers[manifest.stage.step]
    others = max(0, shuffled - own)
    is_slow = seconds >= SLOW_SECONDS and own * (reducers - 1) >= _SKEWED_FROM * others
    if not is_slow or values < _FEWEST_VALUES or 2 * values <= own:
        return
    counters.warn_quoting(
        "The key ",
        brief(key),
        f" holds {values / own:.0%} of the records of {task.task}, which was slow, and "
        f"{values / (own + others):.0%} of all. More reducers will not help. Combine its values in "
        "the maps, with `combine` or `reduce=sum`, or drop the key, or split it over two steps.",
    )
