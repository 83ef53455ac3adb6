"""Where one function's journals are kept, and which of the earlier ones its task may replay."""

import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property

from podreduce.cache.digests import digest
from podreduce.cache.environment import key_of
from podreduce.cache.folder import CacheFile, CacheFolder, files_in, stem_in
from podreduce.job.side_inputs import SideInput
from podreduce.workdir.access import Workdir
from podreduce.workdir.journals import Earlier, JournalName, Span, index_folder
from podreduce.workdir.manifest import Manifest
from podreduce.workdir.plan import Action

_MOST_OF_OTHER_TASKS = 32


class JournalFolder:
    """The journals of one function. `span` is that of this task's input."""

    def __init__(
        self,
        workdir: Workdir,
        manifest: Manifest,
        action: Action,
        span: Span,
        sides: Mapping[str, SideInput],
    ) -> None:
        self._workdir, self._plan, self._action = workdir, manifest.plan, action
        self._span, self._sides = span, sides
        self._is_by_partition = manifest.stage.kind == "reduce"
        self._cache = CacheFolder(workdir, self._plan.cache) if self._plan.cache else None
        self._index = _index_of(workdir, manifest, manifest.graph.function(action))

    @cached_property
    def _name(self) -> JournalName:
        plan, entry = self._plan, self._plan.code.entry
        sides = [(name, side.digest()) for name, side in sorted(self._sides.items())]
        return JournalName(
            function=digest(plan.journal_keys[key_of(self._action)], sides),
            job_file=digest(entry and (entry.file, entry.module, entry.variable))[:8],
            job=_job_of(self._workdir),
            plan=digest(plan.fingerprints)[:12],
            span=self._span,
        )

    def new_marker(self) -> str:
        seconds = self._plan.cache.keep_days * 86_400 if self._plan.cache else 0
        uid = f"{_tag_of(self._workdir.uid)}{uuid.uuid4().hex[:16]}"
        return f"{stem_in(self._index, self._name.key, seconds, uid)}.0"

    def earlier(self, without: Collection[str] = ()) -> list[Earlier]:
        """Those of the present code come first, and among them the nearest and then the newest.

        `without` has the UIDs of attempts whose journals are left out.
        """
        left_out = tuple(map(_tag_of, without))
        found: list[tuple[CacheFile, JournalName]] = []
        for file in files_in(self._workdir.store, self._index):
            with suppress(ValueError):
                is_wanted = not file.stem.rpartition(".")[2].startswith(left_out)
                if is_wanted and self._may_replay(name := JournalName.of(file.key)):
                    found.append((file, name))
        found.sort(key=lambda each: (self._is_old(each[1]), self._span.distance_from(each[1].span)))
        others = [each for each in found if self._span.distance_from(each[1].span)]
        found = [each for each in found if each not in others[_MOST_OF_OTHER_TASKS:]]
        if self._cache:
            self._cache.claim(file for file, _ in found)
        return [
            Earlier(
                file.url,
                is_checked=name.plan != self._name.plan,
                is_aligned=not self._span.distance_from(name.span),
                is_of_old_code=self._is_old(name),
                may_be_stale=self._keeps_finished(name),
            )
            for file, name in found
        ]

    def _is_old(self, name: JournalName) -> bool:
        return name.function != self._name.function

    def _may_replay(self, name: JournalName) -> bool:
        plan, span = self._plan, self._span
        # With another number of reducers, a key may have been in any partition.
        is_shuffled = self._is_by_partition and name.span.total != span.total
        if not (is_shuffled or span.may_overlap(name.span)):
            return False
        is_refreshed = name.job != self._name.job and (not plan.cache or plan.cache.refresh)
        return not is_refreshed and (self._keeps_finished(name) or not self._is_old(name))

    def _keeps_finished(self, name: JournalName) -> bool:
        plan = self._plan
        if plan.cache and plan.cache.keep_finished and name.job_file == self._name.job_file:
            return True
        return plan.keeps_finished and name.job == self._name.job


def own_journals(workdir: Workdir, manifest: Manifest, action: Action) -> dict[Span, list[str]]:
    """The markers of this job's journals of a function's present code, oldest first."""
    plan, found = manifest.plan, []
    index = _index_of(workdir, manifest, manifest.graph.function(action))
    for file in reversed(files_in(workdir.store, index)):
        with suppress(ValueError):
            if (name := JournalName.of(file.key)).job == _job_of(workdir):
                found.append((name, file.url))
    if plan.steps[action.step].side:  # only a task knows their digests, so the latest decides
        present = found[-1][0].function if found else ""
    else:
        present = digest(plan.journal_keys.get(key_of(action)), [])
    markers: dict[Span, list[str]] = {}
    for name, marker in found:
        if plan.keeps_finished or name.function == present:
            markers.setdefault(name.span, []).append(marker)
    return markers


def _index_of(workdir: Workdir, manifest: Manifest, function: str) -> str:
    cache = manifest.plan.cache
    root = CacheFolder(workdir, cache).journals if cache else workdir.scratch.journals
    # A loop may ask the same again in each round, and want another answer.
    return index_folder(root, digest(function, manifest.stage.earlier_rounds))


def _job_of(workdir: Workdir) -> str:
    return digest(workdir.assignment.job_uid)[:12]


def _tag_of(attempt: str) -> str:
    return digest(attempt)[:16]
