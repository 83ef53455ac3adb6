"""Removing what nothing has used for a while."""

import posixpath
import time

from podreduce.cache.folder import CacheFolder
from podreduce.cache.plans import read_plans


def remove_unused(cache: CacheFolder, keep_days: int) -> None:
    """A job that is about to reuse a result which goes now only has to map that shard again."""
    cache.store.sweep(posixpath.dirname(cache.results))
    oldest, plans = time.time() - keep_days * 86_400, cache.files(cache.plans)
    if old := [file for file in cache.files(cache.results) if file.made < oldest]:
        recent = read_plans(cache, (plan for plan in plans if plan.made >= oldest))
        used = {stem for plan in recent for stem in plan.reused}
        cache.store.delete([file.url for file in old if file.stem not in used])
    cache.store.delete([plan.url for plan in plans if plan.made < oldest])
