"""Planning with a cache: following an earlier plan, and finding the results that can be reused."""

import posixpath
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podreduce.cache.folder import CacheFolder, new_stem, stem_of
from podreduce.cache.plans import EarlierPlan, read_plans
from podreduce.errors import JobError
from podreduce.formats.records import Piece
from podreduce.inputs import sizing
from podreduce.inputs.shards import InputPlan, Shard
from podreduce.inputs.splitting import Listed, Stretch
from podreduce.reuse.digests import Fingerprint, differences, digest, what_changed
from podreduce.reuse.fitting import EarlierShards, spans_of
from podreduce.spec.limits import MAX_TASKS
from podreduce.spec.task_spec import CacheSpec
from podreduce.store.documents import save
from podreduce.urls import is_web
from podreduce.workdir.receipts import Reuse
from podreduce.worker.context import Context

_PLANS_TRIED = 8
_POOR_FIT = 8  # how many times too many shards, or too many or too few reducers
_FEW_SHARDS = 2000


class Numbered(NamedTuple):
    shards: list[Shard]  # by task: those that are reused come first
    reused: int
    account: str  # for people


class CachePlanner:
    """`split_size` and `reducers` are what the job asks for; None leaves them to us.

    `default_reducers` is given the input's size and the number of map tasks.
    """

    def __init__(
        self,
        context: Context,
        spec: CacheSpec,
        fingerprint: Fingerprint,
        split_size: int | None,
        reducers: int | None,
        default_reducers: Callable[[int, int], int],
    ) -> None:
        self._context = context
        self._spec = spec
        self._cache = CacheFolder(context.store, spec.path)
        self._fingerprint = fingerprint
        self._code_key = digest(sorted(fingerprint.items()))
        self._split_size, self._reducers = split_size, reducers
        self._default_reducers = default_reducers
        self._sizing = digest(split_size, reducers)
        self._followed: EarlierPlan | None = None
        self._why_afresh = "they are new to the cache"

    @property
    def reducers(self) -> int | None:
        return self._followed.reducers if self._followed else self._reducers

    def stretches(self, inputs: Listed, size: int) -> list[list[Stretch]] | None:
        """Follows the recent plan of the same code whose shards still cover the most input."""
        if self._spec.refresh:
            self._why_afresh = "the cache is being refreshed"
            return None
        files = self._cache.files(self._cache.plans)[::-1]
        plans = list(
            read_plans(self._cache, [f for f in files if f.key == self._code_key][:_PLANS_TRIED])
        )
        if not plans:
            others = [plan.fingerprint for plan in read_plans(self._cache, files[:_PLANS_TRIED])]
            if others:
                nearest = min(others, key=lambda other: len(differences(other, self._fingerprint)))
                self._why_afresh = what_changed(nearest, self._fingerprint)
            return None
        self._why_afresh = "their input is new or has changed"
        whole = [spans_of(source, pieces) for source, pieces in inputs]
        best, most = None, 0
        for plan in (plan for plan in plans if plan.sizing == self._sizing):
            earlier = EarlierShards(plan.shards)
            fitted = [earlier.fit(*each, spans) for each, spans in zip(inputs, whole, strict=True)]
            kept = sum(p.size for each in fitted for s in each if s.is_shard for p in s.pieces)
            if kept > most:
                self._followed, best, most = plan, fitted, kept
        if plans[0].sizing != self._sizing and not best:
            self._why_afresh = "splitSize or reducers changed"
        if self._followed and (misfit := self._misfit(self._followed, size)):
            self._followed, best, self._why_afresh = None, None, f"it starts afresh, as {misfit}"
        return best

    def number(self, inputs: InputPlan, reducers: int, ordering: object) -> Numbered:
        """Also stores the plan. `ordering` is what the tasks are told of any total order."""
        context, cache, bounds = self._context, self._cache, digest(ordering)
        spans = [spans_of(inputs.sources[shard.input], shard.pieces) for shard in inputs.shards]
        keys = [
            digest(self._code_key, reducers, bounds, each)
            if all(map(_has_a_version, shard.pieces))
            else ""
            for shard, each in zip(inputs.shards, spans, strict=True)
        ]
        whole = cache.whole_results()
        if self._spec.refresh:
            wanted = set(keys)
            context.store.delete([result.url for result in whole if result.key in wanted])
        found = {} if self._spec.refresh else {result.key: result.url for result in whole}
        positions = sorted(range(len(keys)), key=lambda position: keys[position] not in found)
        results = [found[keys[position]] for position in positions if keys[position] in found]
        plan = EarlierPlan(
            fingerprint=self._fingerprint,
            sizing=self._sizing,
            reducers=reducers,
            boundaries=bounds,
            shards=spans,
            reused=[posixpath.basename(stem_of(url)) for url in results],
        )
        try:
            cache.save(new_stem(cache.plans, self._code_key, context.uid), plan)
        except JobError as error:
            raise JobError(
                "StorageError", f"Cannot write to the cache {self._spec.path}: {error}"
            ) from None
        save(
            context.store,
            context.scratch.reuse(context.uid),
            Reuse(positions=positions, receipts=results),
        )
        shards = [replace(inputs.shards[at], position=at, key=keys[at]) for at in positions]
        return Numbered(shards, len(results), self._account(plan, positions[len(results) :]))

    def _misfit(self, plan: EarlierPlan, size: int) -> str | None:
        split_size = self._split_size or sizing.cached_split_size(
            size, self._context.assignment.parallelism
        )
        if (
            len(plan.shards)
            > min(MAX_TASKS * 3 // 4, max(_FEW_SHARDS, _POOR_FIT * size // split_size))
            > 2 * size // split_size
        ):
            return "the earlier shards had become too many"
        fitting = self._default_reducers(size, len(plan.shards))
        if self._reducers is None and max(fitting, plan.reducers) > _POOR_FIT * min(
            fitting, plan.reducers
        ):
            return f"{plan.reducers:,} reducers no longer fit the input's size"
        return None

    def _account(self, plan: EarlierPlan, fresh: Sequence[int]) -> str:
        account = f"Reused {len(plan.reused):,} of {len(plan.shards):,} map tasks from the cache"
        why, followed = self._why_afresh, self._followed
        if followed and followed.reducers != plan.reducers:
            why = "the input has grown or shrunk to another number of reducers"
        elif followed and followed.boundaries != plan.boundaries:
            why = "the boundaries of the total order moved"
        elif followed and {plan.shards[position] for position in fresh} <= set(followed.shards):
            why = "their results are not in the cache"
        return f"{account}; {len(fresh):,} to map: {why}" if fresh else account


def _has_a_version(piece: Piece) -> bool:
    """A web server may send neither an ETag nor a time."""
    return not (is_web(piece.url) and piece.etag.endswith(" None"))
