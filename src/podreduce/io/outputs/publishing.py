"""The commit protocol: making a job's parts visible, and writing `_SUCCESS`.

Tasks leave their parts as pending uploads under the final names, so only the format `files` is
copied. Under a lease on each folder, `publish` checks that nothing is in the way and that every
upload exists. It then deletes the old `_SUCCESS`, completes the uploads, deletes surplus files and
writes the new `_SUCCESS`. Each step is safe to repeat, so a later attempt can finish an interrupted
commit from its stored `Intent`.
"""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from podreduce.common.concurrency import overlapped
from podreduce.common.messages import listed
from podreduce.errors import JobError, OutputLost
from podreduce.io.formats.names import REPLACING
from podreduce.io.outputs.folder import (
    Contents,
    Replacing,
    contents_of,
    intact_parts,
    require_replaceable,
)
from podreduce.io.outputs.lease import Lease
from podreduce.io.outputs.packs import Pack, require_packs, unpack
from podreduce.io.outputs.partitions import WrittenPartitions
from podreduce.io.outputs.path_checks import (
    remove_files,
    require_distinct_on_disk,
    require_real_folders,
)
from podreduce.io.outputs.tables import KeptColumns
from podreduce.io.summary import Summary
from podreduce.spec.names import SUCCESS
from podreduce.storage import NotFound, Pending, Store
from podreduce.storage.documents import Document, save

Maker = tuple[int | None, int]  # a task's stage, by default the last, and its index


class Intent(Document, frozen=True, kw_only=True):
    """All that a commit will do. Once it is stored, every later attempt does just this."""

    folder: str
    overwrite: bool
    replaces: str | None
    summary: Summary
    uploads: dict[int, Pending]  # by position in the summary's parts
    empty_part: bytes = b""  # for the other parts: a file with the settled columns and no rows
    packs: list[Pack] = []  # in place of uploads, for the format `files`
    makers: list[Maker] = []  # of each part. Without them, part N is from the last stage's task N.
    # The columns and the format, if partitions that the job did not write are kept.
    partitioning: tuple[list[str], str] | None = None
    schema: bytes | None = None  # of new Parquet parts, which the kept ones must agree with
    named: list["Intent"] = []
    # As in the summary, but with the records and keys that must stay out of the output folder.
    skipped: list[str] = []
    warnings: list[str] = []

    def in_full(self, summary: Summary) -> Summary:
        skipped, warnings = self.skipped or summary.skipped, self.warnings or summary.warnings
        return replace(summary, skipped=skipped, warnings=warnings)

    @property
    def folders(self) -> list[str]:
        return [each.folder for each in (*self.named, self)]


def publish(
    store: Store,
    leases: Mapping[str, Lease],
    intent: Intent,
    resumed: bool,
    on_ready: Callable[[], None],
) -> Summary:
    """Carries out the intent, and returns the content of the main output's `_SUCCESS`.

    `leases` are by folder. `resumed` says that an earlier attempt may have begun. `on_ready` runs
    once all checks have passed, before any change.
    """
    contents = contents_of(store, intent.folder)
    if contents.summary and contents.uid == intent.summary.uid:
        if REPLACING in contents.files:
            store.delete([f"{intent.folder}/{REPLACING}"])
        return contents.summary
    tables = (each for each in (*intent.named, intent) if each.partitioning)
    written = WrittenPartitions(part for each in tables for part in each.summary.parts)
    named = [
        _Change(store, each, contents_of(store, each.folder), written) for each in intent.named
    ]
    main = _Change(store, intent, contents, written)
    for change in (main, *named):
        change.check(resumed, leases[change.folder].follows_a_dead_lease)
    main.require_no_foreign_partition_emptied()
    _require_uploads(store, intent)
    on_ready()

    for lease in leases.values():
        lease.begin_changes()
    # The main `_SUCCESS` vouches for all outputs, so it goes first and comes back last.
    main.remove_success()
    for change in named:
        change.remove_success()
        change.apply()
    return main.apply(named)


class _Change:
    """What a commit does to one folder."""

    def __init__(
        self, store: Store, intent: Intent, contents: Contents, written: WrittenPartitions
    ) -> None:
        self.folder = intent.folder
        self._store = store
        self._intent = intent
        self._contents = contents
        self._written = set(map(posixpath.dirname, intent.summary.parts)) - {""}
        self._partitions = set(self._written)  # with those that it empties, now or earlier
        if intent.partitioning:
            self._partitions |= written.among(contents.inner_folders)
        self._kept: list[str] = []
        self._replaced: list[str] = []
        # Those of the old output and of the new one.
        self._user_named = sorted({*contents.user_named_files, *intent.summary.user_named_files})

    def check(self, resumed: bool, follows_a_dead_lease: bool) -> None:
        intent, contents = self._intent, self._contents
        is_another_jobs = contents.uid not in (None, intent.replaces, intent.summary.uid)
        # Jobs that each write their own partitions may run at the same time.
        if contents.summary and is_another_jobs and not intent.partitioning:
            raise JobError(
                "OutputExists",
                f"Another job ({contents.summary.job}) wrote to {self.folder} while this one ran. "
                "Its output is untouched.",
            )
        require_replaceable(contents, intent.overwrite or resumed, resumed or follows_a_dead_lease)
        if intent.partitioning:
            self._take_over(contents.replacing)
            earlier = intact_parts(contents, *intent.partitioning)
            self._kept = [p for p in earlier if posixpath.dirname(p) not in self._partitions]
            self._replaced = self._find_replaced()
            self._require_no_later_writer()
        changing = contents.inner_folders - set(map(posixpath.dirname, self._kept))
        require_real_folders(self.folder, changing | self._partitions)
        if intent.summary.format == "files":
            require_distinct_on_disk(self.folder, intent.summary.parts)
        if (
            resumed and intent.schema
        ):  # other partitions may have been added since the intent was stored
            KeptColumns(self._store, self.folder, self._kept).require_agreement(intent.schema)

    def _find_replaced(self) -> list[str]:
        if not (earlier := self._contents.latest_summary):
            return []
        if earlier.uid == self._intent.summary.uid:  # an earlier attempt finished this folder
            return earlier.replaced or []
        return sorted(self._partitions.intersection(map(posixpath.dirname, earlier.parts)))

    def _require_no_later_writer(self) -> None:
        earlier, own = self._contents.latest_summary, self._intent.summary
        for partition in self._replaced if earlier else ():
            if earlier and (writer := earlier.writer_of(partition)).is_later_than(own.started):
                raise JobError(
                    "OutputExists",
                    f"The later run {writer.job} ({writer.uid}) has written {partition} in "
                    f"{self.folder}, and this older one would replace it. The table is unchanged. "
                    "To replace that partition all the same, start this job again.",
                )

    def require_no_foreign_partition_emptied(self) -> None:
        """Refuses to empty another run's partition of the main output.

        One rejected row with another day's date, in a named output, would otherwise do that. It is
        allowed if the same run wrote a partition that this job rewrites, since this job then
        repeats that run.
        """
        if not (self._written and (earlier := self._contents.latest_summary)):
            return
        rewritten = {earlier.writer_of(p).uid for p in self._written.intersection(self._replaced)}
        for partition in sorted(set(self._replaced) - self._written):
            if earlier.writer_of(partition).uid not in {*rewritten, self._intent.summary.uid}:
                raise JobError(
                    "OutputExists",
                    f"This job has rows for {partition} only in a named output, so it would empty "
                    f"that partition of {self.folder}, which another run has filled. The table is "
                    "unchanged. If that is right, run the job on that partition's input alone. If "
                    "not, give those rows the partition that the job is for.",
                )

    def _take_over(self, unfinished: Replacing | None) -> None:
        """Continues this job's own interrupted commit, or refuses to leave another's half done."""
        if unfinished and unfinished.uid == self._intent.summary.uid:
            self._partitions.update(unfinished.partitions)
        elif unfinished and (left := sorted(set(unfinished.partitions) - self._partitions)):
            raise JobError(
                "OutputExists",
                f"Another job was interrupted while it replaced {left[0]} in {self.folder}. Resume "
                "that job or run it again, and then resume this one.",
            )

    def remove_success(self) -> None:
        store, uid = self._store, self._intent.summary.uid
        if self._intent.partitioning or self._user_named:
            record = Replacing(
                uid=uid,
                kept=self._kept,
                partitions=sorted(self._partitions) if self._intent.partitioning else [],
                earlier=self._contents.latest_summary if self._intent.partitioning else None,
                names=self._user_named,
            )
            save(store, f"{self.folder}/{REPLACING}", record, durably=True)
        if SUCCESS in self._contents.files:
            store.sync(self._touched())  # the new parts are safe before the old output is given up
            store.delete([f"{self.folder}/{SUCCESS}"])
            store.sync([self.folder])

    def apply(self, named: Sequence["_Change"] = ()) -> Summary:
        store, summary = self._store, self._intent.summary
        if summary.is_empty and self._kept:
            summary = replace(summary, parts=[], is_empty=False)
        if self._user_named:  # an old file may have the name of a new folder, or the reverse
            stale = sorted(set(self._contents.user_named_files) - set(summary.parts))
            remove_files(store, self.folder, stale)
        if self._intent.packs:
            unpack(store, self._intent.packs, self.folder)
        else:
            list(overlapped(self._place_part, range(len(summary.parts))))
        if self._intent.partitioning:
            summary = self._with_kept(summary)
        if tables := [change for change in (self, *named) if change._intent.partitioning]:
            replaced = sum(len(table._replaced) for table in tables)
            summary = replace(
                summary,
                counters=summary.counters | {"commit.replaced_partitions": replaced},
                notes=[*summary.notes, *(table._partitions_note() for table in tables)],
            )
        surplus = set(self._contents.files) - {SUCCESS, REPLACING, *summary.parts}
        surplus -= set(self._user_named)
        store.delete([f"{self.folder}/{name}" for name in sorted(surplus)])
        if self._partitions:
            store.sync(self._touched())
        save(store, f"{self.folder}/{SUCCESS}", summary, durably=True)
        if self._intent.partitioning or self._user_named or REPLACING in self._contents.files:
            store.delete([f"{self.folder}/{REPLACING}"])
        return summary

    def _with_kept(self, summary: Summary) -> Summary:
        earlier, kept = self._contents.latest_summary, set(map(posixpath.dirname, self._kept))
        writers = {p: earlier.writer_of(p) for p in sorted(kept)} if earlier else {}
        writers |= dict.fromkeys(sorted(self._written), summary.writer)
        return replace(
            summary,
            parts=sorted([*self._kept, *summary.parts]),
            writers={partition: writer.uid for partition, writer in writers.items()},
            runs={writer.uid: writer for writer in writers.values()},
            replaced=self._replaced,
        )

    def _partitions_note(self) -> str:
        added = sorted(self._written.difference(self._replaced))
        kept = len(set(map(posixpath.dirname, self._kept)))
        replaced = [p if p in self._written else f"{p} (by no rows)" for p in self._replaced]
        return (
            f"Partitions of {self.folder}: replaced {listed(replaced) or 'none'}; "
            f"added {listed(added) or 'none'}; kept {kept:,}"
        )

    def _touched(self) -> list[str]:
        return [self.folder, *(f"{self.folder}/{name}" for name in self._partitions)]

    def _place_part(self, position: int) -> None:
        intent = self._intent
        if position not in intent.uploads:
            self._store.put(f"{self.folder}/{intent.summary.parts[position]}", intent.empty_part)
            return
        try:
            self._store.complete(intent.uploads[position])
        except NotFound:
            raise _lost([(intent, position)]) from None


def _require_uploads(store: Store, intent: Intent) -> None:
    def is_there(part: tuple[Intent, int]) -> bool:
        upload = part[0].uploads[part[1]]
        return store.is_pending(upload) or store.is_completed(upload)

    require_packs(store, [pack for each in (*intent.named, intent) for pack in each.packs])
    parts = [(each, position) for each in (*intent.named, intent) for position in each.uploads]
    if lost := [
        part for part, there in zip(parts, overlapped(is_there, parts), strict=True) if not there
    ]:
        raise _lost(lost)


def _lost(parts: list[tuple[Intent, int]]) -> OutputLost:
    stage, tasks = earliest(each.makers[at] if each.makers else (None, at) for each, at in parts)
    intent, position = parts[0]
    return OutputLost(
        f"The pending upload of {intent.summary.parts[position]} is gone", tasks, stage
    )


def earliest(makers: Iterable[Maker]) -> tuple[int | None, list[int]]:
    """The first stage among them, and its tasks. Those of other stages are found again later."""
    makers = list(makers)
    stage = min((stage for stage, _ in makers if stage is not None), default=None)
    return stage, [task for each, task in makers if each in (stage, None)]
