"""Fingerprints of the code that each stage of a job runs. When in doubt, code counts."""

import ast
import pickletools
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from podreduce.model.aggregates import Aggregate
from podreduce.model.mappers import Wrapped
from podreduce.model.ordered import Ordered
from podreduce.model.step import Step
from podreduce.programs.loading import read_carried
from podreduce.programs.sources import file_of, is_installed, is_own
from podreduce.reuse.digests import Fingerprint, digest, file_digest
from podreduce.reuse.reachable import ANYTHING, ParsedModule
from podreduce.spec.entry_point import CARRIED_FILE, EntryPoint
from podreduce.spec.task_spec import StreamingSpec
from podreduce.store.documents import Document
from podreduce.urls import in_utf8
from podreduce.worker.context import Context

_MOST_PARSED_BYTES = 4 << 20  # beyond that, files count whole
_PIPS_OWN = ("RECORD", "direct_url.json")  # they name pip's temporary folders


class StepFingerprints(Struct, frozen=True):
    shape: str  # a digest of what mended code may not change
    map: Fingerprint
    reduce: Fingerprint
    ordering: Fingerprint  # of what decides a key's reducer and its values' order


class Fingerprints(Document, frozen=True, kw_only=True):
    steps: list[StepFingerprints]


class ShippedCode:
    """Make it before the job's code runs, which may write in its folder."""

    def __init__(self, context: Context, side_files: Collection[str]) -> None:
        self._context = context
        self._modules = set(sys.modules)
        self._whole: Fingerprint = {}  # files that count byte for byte
        self._trees: dict[str, ast.Module] = {}
        self._texts: dict[str, bytes] = {}
        room = _MOST_PARSED_BYTES
        for name, path in _files_in(context, context.code_folder):
            if (size := path.stat().st_size) <= room and (path.suffix == ".py" or size < room // 8):
                room -= size
                self._texts[name] = path.read_bytes()
                with suppress(SyntaxError, ValueError, RecursionError):
                    if path.suffix == ".py":
                        self._trees[name] = ast.parse(self._texts[name])
            if name in side_files or name not in self._trees:
                self._whole[name] = file_digest(path)
        # A module that is not parsed could call any function of the others.
        self._is_opaque = any(
            name.endswith(".py") for name in self._whole.keys() - self._trees.keys()
        )
        installed = _files_in(context, context.packages_folder)
        if files := [
            (name, file_digest(path)) for name, path in installed if path.name not in _PIPS_OWN
        ]:
            self._whole["the requirements"] = digest(files)

    def words(self) -> set[str]:
        """Any of them may name an environment variable that the job reads."""
        return {
            word.decode() for text in self._texts.values() for word in re.findall(rb"\w+", text)
        }

    def of_python(self, entry: EntryPoint, steps: Sequence[Step]) -> Fingerprints:
        every_name = {name for step in steps for f in step.functions() for name in _names_of(f)}
        source = ParsedModule(self._trees, every_name)
        shared = {name: each for name, each in self._whole.items() if name != CARRIED_FILE}
        shared |= self._modules_from_elsewhere(entry)

        def of(functions: Mapping[str, Any], with_reducers: bool = False) -> Fingerprint:
            described = _described(functions)
            names = {name for f in _callables(functions) for name in _names_of(f)}
            names |= {ANYTHING} if self._is_opaque else set()
            carried: Fingerprint = {}
            if entry.carries:
                data = self._carried(functions)
                carried = {"a value from the calling program": digest(data)}
                names.update(
                    *(
                        arg.split(".")
                        for _, arg, _ in pickletools.genops(data)
                        if isinstance(arg, str)
                    )
                )
            reached = source.reached_from(names, with_reducers)
            job = digest(described, entry.file, entry.module, entry.variable, entry.arguments)
            return (
                {file: digest(texts) for file, texts in reached.items()}
                | shared
                | carried
                | {"the job's definition": job}
            )

        def of_step(step: Step) -> StepFingerprints:
            ordering = {"partition_by": step.partition_by, "sort_values_by": step.sort_values_by}
            mapping: dict[str, Any] = {"map": step.map, "read": step.read, "combine": step.combiner}
            schema = {"schema": step.schema}
            if step.aggregate:
                mapping["combine"] = step.aggregate
            return StepFingerprints(
                shape=digest(step.shuffles, step.reducers, step.total_order, _place_of(step)),
                map=of(
                    ordering | mapping | ({} if step.shuffles else schema), bool(step.aggregate)
                ),
                reduce=of({"reduce": step.reduce} | schema, with_reducers=True),
                ordering=of(ordering) if any(ordering.values()) else {},
            )

        return Fingerprints(steps=list(map(of_step, steps)))

    def of_streaming(self, streaming: StreamingSpec) -> Fingerprints:
        """A file counts for a side unless only the other side's command names it."""
        settings = {"the -D settings": digest(sorted(streaming.options.items()))}

        def of(own: Sequence[str | None], other: Sequence[str | None]) -> Fingerprint:
            def is_only_the_others(name: str) -> bool:
                stem = Path(name).stem
                is_named = any(
                    stem.encode() in text for each, text in self._texts.items() if each != name
                )
                return name in str(other) and stem not in str(own) and not is_named

            files = self._whole | {name: digest(text) for name, text in self._texts.items()}
            counted = {name: each for name, each in files.items() if not is_only_the_others(name)}
            return counted | settings | {"the command": digest(own)}

        mapping, reducing = (streaming.mapper, streaming.combiner), (streaming.reducer,)
        shape = digest("streaming", streaming.reducer is None)
        return Fingerprints(
            steps=[StepFingerprints(shape, of(mapping, reducing), of(reducing, mapping), settings)]
        )

    def _carried(self, functions: Mapping[str, Any]) -> bytes:
        """The caller's pickle holds all steps. This one holds only what the functions use."""
        import cloudpickle

        folder = self._context.code_folder
        try:
            data: bytes = cloudpickle.dumps((read_carried(folder)[0], functions))
        except Exception:  # a value's own methods may raise anything
            return (folder / CARRIED_FILE).read_bytes()
        return data.replace(bytes(folder), b"/" * len(bytes(folder)))

    def _modules_from_elsewhere(self, entry: EntryPoint) -> Fingerprint:
        """The user's own packages that the job has imported from the image or the machine."""
        found = {}
        for top in sorted({name.partition(".")[0] for name in sys.modules.keys() - self._modules}):
            module = sys.modules.get(top)
            places = [Path(each) for each in vars(module).get("__path__", ())] if module else []
            is_the_job = top == (entry.module or "").partition(".")[0]
            if (
                is_the_job
                or is_own(module)
                or (places and not any(is_installed(str(p)) for p in places))
            ):
                paths = [path for place in places for path in sorted(place.rglob("*.py"))]
                paths = paths or list(filter(None, [file_of(module)]))
                outside = [path for path in paths if not path.is_relative_to(self._context.folder)]
                if outside and top != "podreduce":
                    found[f"the module {top}"] = digest(*map(file_digest, outside))
        return found


def _place_of(step: Step) -> object:
    names = sorted(map(str, step.map)) if isinstance(step.map, Mapping) else None
    loop = step.loop and (step.loop.start, step.loop.end, step.loop.last)
    return step.label, step.origins, names, step.side, step.outputs, step.spreads, loop


def _files_in(context: Context, folder: Path) -> Iterator[tuple[str, Path]]:
    for path in context.progress.ticking(sorted(filter(Path.is_file, folder.rglob("*")))):
        yield in_utf8(path.relative_to(folder).as_posix()), path


def _names_of(function: Any) -> list[str]:
    code = getattr(function, "__code__", None)
    return [
        str(getattr(function, "__name__", type(function).__name__)),
        *([code.co_name] if code else []),
    ]


def _described(value: Any) -> object:
    """Says which functions these are. What they do is in the source."""
    if isinstance(value, Wrapped | Ordered | Aggregate):
        return type(value).__name__, _described(vars(value))
    if isinstance(value, Mapping):
        return [(name, _described(each)) for name, each in value.items()]
    return (
        (getattr(value, "__module__", None), _names_of(value)) if callable(value) else _text(value)
    )


def _text(value: object) -> str:
    return repr(value) if isinstance(value, str) else str(value)


def _callables(value: Any) -> Iterator[Any]:
    if isinstance(value, Wrapped | Ordered | Aggregate | Mapping):
        for each in (value if isinstance(value, Mapping) else vars(value)).values():
            yield from _callables(each)
    elif callable(value):
        yield value
