"""Freezing a job's code, side files and packages once, so that every task runs the same.

The plan assembles them in its own folder and stores a zip of it. Each task unpacks that zip. So a
later change to a ConfigMap, a bundle or a package index cannot reach a running job.
"""

import filecmp
import os
import shutil
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from podreduce.common.urls import shown_url
from podreduce.errors import JobError
from podreduce.job.packaging.script_block import missing_dependencies
from podreduce.spec.entry_point import ENTRY_FILE, EntryPoint
from podreduce.spec.migrations.bundle import PlanOfVersion1, plans_of_version_1
from podreduce.spec.protocol import CONFIG_MAP_FOLDER
from podreduce.spec.task_spec import CodeSpec, ConfigMapSpec
from podreduce.storage import NotFound
from podreduce.storage.documents import Unreadable, load, save
from podreduce.workdir.access import Workdir
from podreduce.workdir.plan import FrozenCode
from podreduce.worker.code.archives import Archive, download, pack, unpack
from podreduce.worker.code.side_files import side_files

_JOB_FILE = "job.py"


def assemble(workdir: Workdir, code: CodeSpec, earlier_plan: str = "") -> FrozenCode:
    """Fills the attempt's folder from the spec.

    Fixed code that names no side files keeps those of the earlier plan, as they were then.
    """
    entry = _place_program(workdir, code)
    placed = {name for path in code.files for name in _place_side_files(workdir, path)}
    if earlier_plan and not code.files:
        placed = set(_place_frozen_side_files(workdir, _frozen_by(workdir, earlier_plan)))
    listed = missing_dependencies(entry, workdir.local.code) if entry else []
    # pip must see a wheel before a line that only names its package.
    if requirements := [*code.requirements, *listed]:
        from podreduce.worker.code import packages

        packages.provide(workdir, requirements)
    return FrozenCode(
        archive=workdir.uid,
        entry=entry,
        streaming=code.streaming,
        side_files=sorted(placed),
        has_packages=bool(requirements),
        user_folder=_user_folder(workdir, earlier_plan),
        until=code.until,
    )


def _user_folder(workdir: Workdir, earlier_plan: str) -> str:
    """A job keeps its first one, since it may be resumed from any other."""
    if workdir.assignment.namespace:
        return ""
    with suppress(JobError):
        if earlier_plan and (folder := _frozen_by(workdir, earlier_plan).user_folder):
            return folder
    with suppress(FileNotFoundError):
        return os.getcwd()
    return ""


def restore(workdir: Workdir, plan_uid: str) -> tuple[FrozenCode, Archive]:
    """Like `assemble` and `freeze`, from the code that an earlier plan has frozen."""
    frozen = _frozen_by(workdir, plan_uid)
    archive = thaw(workdir, frozen)
    save(workdir.store, workdir.scratch.frozen_code(workdir.uid), frozen)
    return frozen, archive


def _place_frozen_side_files(workdir: Workdir, frozen: FrozenCode) -> Iterator[str]:
    if frozen.side_files:
        unpack(
            workdir, workdir.scratch.archive(frozen.archive), old := workdir.local.spills / "old"
        )
        for name in frozen.side_files:
            if not (target := workdir.local.code / name).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                (old / workdir.local.code.name / name).replace(target)
                yield name
        shutil.rmtree(old)


def _frozen_by(workdir: Workdir, plan_uid: str) -> FrozenCode:
    store, scratch = workdir.store, workdir.scratch
    with suppress(NotFound, Unreadable):
        return load(store, scratch.frozen_code(plan_uid), FrozenCode)
    for url in plans_of_version_1(scratch.work, plan_uid):
        with suppress(NotFound, msgspec.DecodeError):
            old = msgspec.json.decode(store.get(url), type=PlanOfVersion1).plan
            return FrozenCode(archive=old.uid, entry=old.entry, streaming=old.streaming)
    raise JobError("CodeMissing", "The job's working data is gone, and with it its frozen code.")


def freeze(workdir: Workdir, frozen: FrozenCode) -> Archive:
    """Call before users' code runs: it may write in its folder."""
    archive = pack(workdir, workdir.local.code, workdir.scratch.archive(workdir.uid))
    save(workdir.store, workdir.scratch.frozen_code(workdir.uid), frozen)
    return archive


def thaw(workdir: Workdir, frozen: FrozenCode) -> Archive:
    archive = unpack(workdir, workdir.scratch.archive(frozen.archive), workdir.local.root)
    if frozen.has_packages:
        unpack(workdir, workdir.scratch.packages(frozen.archive), workdir.local.root)
    return archive


def activate(workdir: Workdir) -> None:
    """Make the folder current, and what is in it importable, for streaming programs too."""
    os.chdir(workdir.local.code)
    sys.path.insert(0, str(workdir.local.code))
    if (packages := workdir.local.packages).is_dir():
        from podreduce.worker.code.own_libraries import give_way_to

        sys.path.insert(1, str(packages))
        give_way_to(packages)
        earlier = set(sys.path)
        site.addsitedir(str(packages))  # for its .pth files
        importable = [str(packages), *(each for each in sys.path if each not in earlier)]
        sys.path[1:] = [*importable, *(each for each in sys.path[1:] if each not in importable)]
        for name, folders in (("PYTHONPATH", importable), ("PATH", [str(packages / "bin")])):
            os.environ[name] = os.pathsep.join(filter(None, [*folders, os.getenv(name)]))


def _place_program(workdir: Workdir, code: CodeSpec) -> EntryPoint | None:
    if code.python is not None:
        (workdir.local.code / _JOB_FILE).write_text(code.python, encoding="utf-8")
        return EntryPoint(file=_JOB_FILE)
    if code.config_map:
        return _place_config_map(workdir, code.config_map)
    if code.module:
        module, _, variable = code.module.partition(":")
        return EntryPoint(module=module, variable=variable or "job")
    if code.bundle:
        unpack(workdir, code.bundle, workdir.local.code)
        described = workdir.local.code / ENTRY_FILE
        if not described.exists():
            return EntryPoint(file=_JOB_FILE)
        entry = msgspec.json.decode(described.read_bytes(), type=EntryPoint)
        described.unlink()
        return entry
    return None


def _place_config_map(workdir: Workdir, config_map: ConfigMapSpec) -> EntryPoint:
    mounted = Path(CONFIG_MAP_FOLDER)
    if not (mounted / config_map.key).is_file():
        raise JobError(
            "CodeMissing", f"There is no ConfigMap {config_map.name} with the key {config_map.key}."
        )
    for file in filter(Path.is_file, mounted.iterdir()):
        shutil.copyfile(file, workdir.local.code / file.name)
    return EntryPoint(file=config_map.key)


def _place_side_files(workdir: Workdir, path: str) -> Iterator[str]:
    for name, entry in side_files(workdir.store, path):
        target = workdir.local.code / name
        if workdir.local.code.resolve() not in target.resolve().parents:
            raise JobError(
                "InvalidSpec", f"The side file {shown_url(entry.url)} has no usable name."
            )
        fetched = download(workdir, entry.url)
        if target.is_dir() or (target.exists() and not filecmp.cmp(target, fetched, shallow=False)):
            raise JobError("InvalidSpec", f"Two of the job's files are both called {name}.")
        target.parent.mkdir(parents=True, exist_ok=True)
        fetched.replace(target)
        yield name
