"""What users' functions can call while a task runs: `mr.params`, `mr.count` and `mr.emit`."""

import operator
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

from podreduce.errors import LimitExceeded
from podreduce.job.attribution import Call, current_call, following_threads
from podreduce.spec.limits import MAX_COUNTER_NAME, MAX_COUNTERS


class _Params(dict[str, str]):
    """It tells `watching_params` of each that is read."""

    def __getitem__(self, name: str) -> str:
        if name not in _params_read:
            _note_param(name)
        return dict.__getitem__(self, name)

    def get(self, name: str, default: Any = None, /) -> Any:
        return dict.__getitem__(self, name) if name in self else default

    def __contains__(self, name: Any) -> bool:
        if name not in _params_read:
            _note_param(name)
        return dict.__contains__(self, name)

    def __missing__(self, name: str) -> str:
        raise KeyError(f"the job has no param {name!r}; give it with --param {name}=VALUE")

    def __reduce__(self) -> str:
        return "params"  # a function that travels by value must get its task's, not a copy


def _reading_all(method: Callable[..., Any]) -> Callable[..., Any]:
    def read(*arguments: Any) -> Any:
        _note_param(None)
        return method(*arguments)

    return read


for _name in ("iter", "reversed", "len", "repr", "eq", "ne", "or", "ror"):
    setattr(_Params, f"__{_name}__", _reading_all(getattr(dict, f"__{_name}__")))
for _name in ("keys", "values", "items", "copy", "pop", "popitem", "setdefault"):
    setattr(_Params, _name, _reading_all(getattr(dict, _name)))

_on_param: Callable[[str | None], None] | None = None
_params_read: set[object] = set()


def _note_param(name: object) -> None:
    if _on_param and (name is None or isinstance(name, str)):
        _on_param(name)
        if _emit:  # a function is running. While the job loads, each statement's reads count.
            _params_read.add(name)


@contextmanager
def watching_params(on_param: Callable[[str | None], None]) -> Iterator[None]:
    """`on_param` gets a name, or None for all of them."""
    global _on_param
    earlier, _on_param = _on_param, on_param
    try:
        yield
    finally:
        _on_param = earlier
        _params_read.clear()


def unwatched_params() -> dict[str, str]:
    return dict(dict.items(params))


# Both are changed in place, since users may import them by name.
params: dict[str, str] = _Params()
counters: dict[str, int] = {}

Emit = Callable[[str, Any, Any], None]


_emit: Emit | None = None
_in_task = False
_in_child = False  # a process that users' code started


class Tap(Protocol):
    """Whatever hears of each count and emit while the journal records a call."""

    def counted(self, name: str, by: int) -> None: ...
    def emitted(self, output: str, key: Any, value: Any) -> None: ...


tap: Tap | None = None


def count(name: str, by: int = 1) -> None:
    """Add to a counter. Only one attempt of each task counts."""
    by = operator.index(by)
    if (call := current_call()) and not _in_child:
        with call.lock:
            _add(counters if call.is_released else call.counts, name, by)
    else:
        _add(counters, name, by)
    if listener := tap:
        listener.counted(name, by)


def _add(counts: dict[str, int], name: str, by: int) -> None:
    if name not in counts:
        if name not in counters:
            _check_new_counter(name, counts)
        counts.setdefault(name, 0)
    counts[name] += by  # with no call between the read and the write, threads lose no count


def emit(output: str, key: Any, value: Any) -> None:
    """Write a pair to a named output, from `map` or `reduce`. Only one attempt's pairs count."""
    _emit_or_hold(output, key, value)
    if listener := tap:
        listener.emitted(output, key, value)


def _emit_or_hold(output: str, key: Any, value: Any) -> None:
    if _in_child or _emit is None:
        raise _misplaced_emit()
    if call := current_call():
        with call.lock:
            if not call.is_released:
                if call.emitted is None:
                    raise _misplaced_emit()
                return call.emitted.add((output, key, value))
    return _emit(output, key, value)


def _misplaced_emit() -> RuntimeError:
    return RuntimeError(
        "mr.emit works only in map and reduce, and not in combine, at a module's top level "
        "or in a process that the task started"
    )


def release(call: Call) -> None:
    """Lets what a call has counted and emitted take effect, once the call has succeeded."""
    with call.lock:
        call.is_released = True
        emitted, call.emitted = call.emitted, None
    for name, by in call.counts.items():
        _add(counters, name, by)
    if _emit and emitted and emitted.count:
        for output, key, value in emitted:
            _emit(output, key, value)


@contextmanager
def emitting(to: Emit | None) -> Iterator[None]:
    global _emit
    earlier, _emit = _emit, to
    try:
        yield
    finally:
        _emit = earlier


def _check_new_counter(name: object, counts: Mapping[str, int]) -> None:
    if _in_child:
        raise RuntimeError(
            "mr.count would be lost in a process that the task started; return the number from "
            "that process, and count it in map or reduce"
        )
    if not isinstance(name, str) or not name:
        raise TypeError(f"a counter's name must be a non-empty str, not {name!r}")
    name.encode()  # a lone surrogate could not be stored
    if len(name) > MAX_COUNTER_NAME:
        raise LimitExceeded(f"A counter's name has at most {MAX_COUNTER_NAME} characters.")
    if len(counters) + len(counts) >= MAX_COUNTERS and len({*counters, *counts}) >= MAX_COUNTERS:
        raise too_many_counters()


def too_many_counters() -> LimitExceeded:
    return LimitExceeded(
        f"A job has at most {MAX_COUNTERS:,} counters. To count by something in the data, yield "
        "pairs and reduce them."
    )


def in_task() -> bool:
    return _in_task


@contextmanager
def task_scope(task_params: Mapping[str, str]) -> Iterator[None]:
    """Gives users' code its params and fresh counters, and puts the earlier ones back."""
    global _in_task
    earlier = unwatched_params(), dict(counters), _in_task
    _enter(task_params, {})
    _in_task = True
    try:
        with following_threads():
            yield
    finally:
        _enter(*earlier[:2])
        _in_task = earlier[2]


def _enter(new_params: Mapping[str, str], new_counters: Mapping[str, int]) -> None:
    params.clear()
    params.update(new_params)
    counters.clear()
    counters.update(new_counters)


def enter_child_process(task_params: Mapping[str, str]) -> None:
    global _in_child
    _enter(task_params, {})
    _in_child = True


def _after_fork() -> None:
    if _in_task:
        enter_child_process(unwatched_params())


os.register_at_fork(after_in_child=_after_fork)
