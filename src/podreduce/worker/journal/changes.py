"""Which names a function's code visibly changes, as in `index.add(…)` or `total += 1`.

Most variables are compared by their value. The code is consulted where that would be too slow or
would mislead: for a library's large object, for what a cached function has returned, to tell
loading on first use from other assignments, and for a change that no call has made yet.
"""

import dis
import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from types import CodeType
from typing import Literal, NamedTuple

from podreduce.job import runtime

_CHANGING_METHODS = frozenset(
    (
        *("add", "append", "appendleft", "extend", "insert", "update", "setdefault", "put", "push"),
        *("pop", "popleft", "remove", "discard", "clear", "partial_fit"),
    )
)
_INDEXERS = ("loc", "iloc", "at", "iat")  # of pandas
_NAMED = ("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME", "LOAD_ATTR", "LOAD_METHOD")
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_CONSTRUCTORS = ("__init__", "__post_init__", "__new__")


class Changes:
    """What the code that was read so far changes. The result of a function `f` is named `f()`."""

    def __init__(self) -> None:
        self.in_place: set[str] = set()
        self.assigned_attributes: set[str] = set()  # of objects that already exist
        self.set_while_counting: set[str] = set()  # by a function that may count or emit
        self.loaded_on_first_use: set[str] = set()  # as in `if model is None: model = load()`
        self.set_from_a_record: set[str] = set()
        # What a call other than the first may change:
        self.rebound_later: set[str] = set()
        self.changed_later: set[str] = set()

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))

    def read(
        self, code: CodeType, namespace: Mapping[str, object], runs_once: bool, gets_records: bool
    ) -> None:
        for change in _changes_in(code):
            name, is_loading = change.name, runs_once or change.is_loading
            if change.kind == "in place":
                self.in_place.add(name)
            elif change.kind == "attribute":
                self.assigned_attributes.add(name)
            if change.kind != "in place" and is_loading:
                self.loaded_on_first_use.add(name)
            if change.kind != "in place" and gets_records and change.uses_arguments:
                self.set_from_a_record.add(name)
            if not is_loading:
                (self.rebound_later if change.kind == "variable" else self.changed_later).add(name)
        if _may_count(code, namespace):
            stored = (change.name for change in _changes_in(code) if change.kind != "in place")
            self.set_while_counting |= {*stored, f"{code.co_name}()"}


class _Change(NamedTuple):
    """One statement's change to something that outlives the call."""

    name: str
    kind: Literal["variable", "attribute", "in place"]
    uses_arguments: bool = False
    is_loading: bool = False


def _changes_in(code: CodeType) -> Iterator[_Change]:
    steps, local_names = list(_with_chains(code)), {*code.co_varnames, *code.co_cellvars}
    targets = _targets(code, steps)
    changed_names = {change.name for change in targets.values()}
    returns = {after.offset for (s, _), (after, _) in pairwise(steps) if "RETURN" in s.opname}
    # The locals that come from the arguments, and all that the current statement has named.
    derived = set(code.co_varnames[: code.co_argcount]) - {"self", "cls"}
    named, loading_until = set[str](), -1.0
    for step, _ in steps:
        uses_arguments = not derived.isdisjoint(named)
        if change := targets.get(step.offset):
            is_loading = step.offset <= loading_until and not uses_arguments
            yield change._replace(uses_arguments=uses_arguments, is_loading=is_loading)
        if step.opname.startswith(("STORE_FAST", "STORE_DEREF")) and uses_arguments:
            derived |= local_names.intersection(_names_in(step)[:1])
        if "JUMP" in step.opname and "_IF_" in step.opname:
            if uses_arguments:
                loading_until = -1
            elif not changed_names.isdisjoint(named):  # after an early return, all the rest loads
                loading_until = math.inf if step.argval in returns else step.argval
        if step.opname.startswith(("STORE", "POP_")):
            named = set()
        if "LOAD" in step.opname:
            named |= {name for name in _names_in(step) if isinstance(name, str)}


def _targets(code: CodeType, steps: list[tuple[dis.Instruction, list[str]]]) -> dict[int, _Change]:
    """By the offset of the instruction. A local variable stands for what it was assigned from."""
    origins: dict[str, list[str]] = {name: [] for name in (*code.co_varnames, *code.co_cellvars)}
    found, previous = {}, list[str]()
    for step, chain in steps:
        change = None
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _CHANGING_METHODS:
            change = _Change(_receiver(chain[:-1], origins), "in place")
        elif step.opname in ("STORE_SUBSCR", "DELETE_SUBSCR"):
            change = _Change(_receiver(chain, origins), "in place")
        elif step.opname == "STORE_ATTR":
            change = _Change(step.argval, "attribute")
        elif step.opname == "STORE_GLOBAL" or (
            step.opname == "STORE_DEREF" and step.argval in code.co_freevars
        ):
            change = _Change(step.argval, "variable")
        elif step.opname.startswith("STORE_FAST"):
            origins[_names_in(step)[0]] = (
                origins.get(previous[0], previous) if len(previous) == 1 else previous
            )
        is_building = (
            code.co_name in _CONSTRUCTORS
            and change
            and (change.kind == "attribute" or chain[:1] == ["self"])
        )
        if change and change.name and not is_building:
            found[step.offset] = change
        previous = chain
    return found


def _may_count(code: CodeType, namespace: Mapping[str, object]) -> bool:
    values = [namespace.get(name) for name in code.co_names]
    if any(value is runtime.count or value is runtime.emit for value in values):
        return True
    has_module = any(value is sys.modules["podreduce"] for value in values)
    return has_module and not {"count", "emit"}.isdisjoint(code.co_names)


def _with_chains(code: CodeType) -> Iterator[tuple[dis.Instruction, list[str]]]:
    """Each instruction, with the names and calls so far of its expression, as in `a.b().c`.

    The parts of such an expression all begin at the same place in the source.
    """
    chains: dict[object, list[str]] = defaultdict(list)
    unplaced: list[str] = []  # Python 3.13 handles two locals at once, at the place of the first
    previous: list[str] = []
    for step in dis.get_instructions(code):
        place = step.positions and (step.positions.lineno, step.positions.col_offset)
        chain, names = chains[place], _names_in(step) if step.opname.startswith(_NAMED) else []
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chain = chains[place] = [*(chain or unplaced or previous), *names]
        elif names:
            chain = chains[place] = names[:1]
        elif step.opname in _CALLS:
            chain = chains[place] = [*chain, "()"]
        elif step.opname == "BINARY_OP" and step.argrepr[-1] not in "]=":  # it makes a new object
            chain = chains[place] = []
        elif step.opname.endswith("_SUBSCR") or step.opname == "BINARY_OP":
            chain = chains[place] = chain or unplaced
        if names or step.opname == "STORE_FAST_LOAD_FAST":
            unplaced = _names_in(step)[1:]
        yield step, (previous := chain)


def _names_in(step: dis.Instruction) -> list[str]:
    return list(step.argval) if isinstance(step.argval, tuple) else [step.argval]


def _receiver(chain: list[str], origins: Mapping[str, list[str]]) -> str:
    if chain and chain[-1] in _INDEXERS:
        chain = chain[:-1]
    if len(chain) == 1:
        chain = origins.get(chain[0], chain)
    return "".join(chain[-2:] if chain[-1:] == ["()"] else chain[-1:])
