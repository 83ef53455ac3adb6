"""Finding the tasks of a stage whose results the cache has, and saying why it lacks the others."""

from collections.abc import Sequence
from typing import NamedTuple

from podreduce.cache.digests import Fingerprint, digest, what_changed
from podreduce.cache.environment import Environment
from podreduce.cache.folder import CacheFile, CacheFolder, uses_file_of
from podreduce.cache.keys import TaskInput, function_fingerprint, function_key
from podreduce.cache.slots import CacheSlot
from podreduce.cache.validity import ReuseValidator
from podreduce.spec.names import function_name
from podreduce.storage.documents import Document
from podreduce.workdir.access import Workdir
from podreduce.workdir.counters import CacheStats
from podreduce.workdir.manifest import AnyInput
from podreduce.workdir.plan import Action, Graph, Plan
from podreduce.workdir.stages import Stage


class Match(NamedTuple):
    """Which tasks of a stage have their results in the cache."""

    slots: list[CacheSlot]  # by task: those that are reused come first
    receipts: list[str]  # the URLs of theirs
    cache_stats: dict[str, CacheStats]  # by function


class _LastFingerprint(Document, frozen=True, kw_only=True):
    fingerprint: Fingerprint


class Lookup:
    """Looks for the results of a stage's tasks in the cache."""

    def __init__(self, workdir: Workdir, plan: Plan, environment: Environment) -> None:
        assert plan.cache
        self._plan, self._graph = plan, Graph(plan.steps)
        self._refresh = plan.cache.refresh
        self._cache = CacheFolder(workdir, plan.cache)
        self._environment = environment
        self._validator = ReuseValidator(workdir, environment)

    def match(self, stage: Stage, stage_input: AnyInput, inputs: Sequence[TaskInput]) -> Match:
        """`inputs` are those of the stage's tasks, in the order of their results."""
        found: dict[TaskInput, CacheFile] = {}
        cache_stats, fingerprints = dict[str, CacheStats](), self._environment.fingerprints
        for action in dict.fromkeys(each.action for each in inputs):
            fingerprint = function_fingerprint(self._plan, stage, stage_input, action, fingerprints)
            name = function_name(stage.kind, self._graph.label(action))
            keys = [each.key for each in inputs if each.action == action]
            usable, stats = self._usable(function_key(fingerprint), keys)
            found |= {TaskInput(action, key): result for key, result in usable.items()}
            if stats.reused < stats.tasks:
                stats = stats._replace(why=self._why(name, action, fingerprint, stats.why))
            cache_stats[name] = cache_stats[name].plus(stats) if name in cache_stats else stats
        self._cache.claim(found.values())
        positions = sorted(range(len(inputs)), key=lambda at: inputs[at] not in found)
        slots = [CacheSlot(at, inputs[at].key) for at in positions]
        receipts = [found[inputs[at]].url for at in positions if inputs[at] in found]
        return Match(slots, receipts, cache_stats)

    def _usable(
        self, function: str, keys: Sequence[str]
    ) -> tuple[dict[str, CacheFile], CacheStats]:
        wanted, results = set(keys) - {""}, self._cache.whole_results(function)
        if self._refresh:
            self._cache.discard([each.url for each in results if each.key in wanted])
            return {}, CacheStats(0, len(keys), "the cache is being refreshed")
        usable: dict[str, CacheFile] = {}
        refused: dict[str, str] = {}
        used_the_network = False
        for result in (each for each in results if each.key in wanted):
            if result.key not in usable:
                verdict = self._validator.verdict(uses_file_of(result.url))
                if verdict.change:
                    refused.setdefault(result.key, verdict.change)
                else:
                    usable[result.key] = result
                    used_the_network |= verdict.used_the_network
        reasons = (why for key, why in refused.items() if key not in usable)
        why = next(reasons, "their input is new or has changed" if results else "")
        return usable, CacheStats(
            sum(key in usable for key in keys), len(keys), why, used_the_network
        )

    def _why(self, name: str, action: Action, fingerprint: Fingerprint, known: str) -> str:
        """Also leaves a note of the fingerprint, from which the next job can tell what changed."""
        entry = self._plan.code.entry
        subject = digest(name, action.edge, entry and (entry.file, entry.module, entry.variable))
        last = [each.fingerprint for each in self._cache.notes(subject, _LastFingerprint, 1)]
        if last != [fingerprint]:
            self._cache.add_note(subject, _LastFingerprint(fingerprint=fingerprint))
        if known or not last:
            return known or "they are new to the cache"
        return what_changed(last[0], fingerprint) or "their results are not in the cache"
