"""Which names a function's code visibly changes, as in `index.add(…)` or `table[key] = …`.

Most variables are compared by their value. The code is consulted only for those where that would be
too slow, or would mislead: a library's large object, and what a cached function has returned.
"""

import dis
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import CodeType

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

    def __len__(self) -> int:
        return len(self.in_place) + len(self.assigned_attributes) + len(self.set_while_counting)

    def read(self, code: CodeType, namespace: Mapping[str, object]) -> None:
        changed, stored = set(), set()
        aliases: list[tuple[str, str]] = []
        previous: list[str] = []
        for step, chain in _with_chains(code):
            is_a_method = step.opname in ("LOAD_ATTR", "LOAD_METHOD")
            if is_a_method and step.argval in _CHANGING_METHODS:
                changed.add(_receiver(chain[:-1]))
            elif step.opname in ("STORE_SUBSCR", "DELETE_SUBSCR"):
                changed.add(_receiver(chain))
            elif step.opname.startswith("STORE_FAST"):
                aliases.append((_names_in(step)[0], _receiver(previous)))
            elif step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
                stored.add(step.argval)
                if step.opname == "STORE_ATTR" and code.co_name not in _CONSTRUCTORS:
                    self.assigned_attributes.add(step.argval)
            previous = chain
        for local, origin in reversed(aliases):
            changed |= {origin} if local in changed else set()
        self.in_place |= changed - {""}
        if _may_count(code, namespace):
            self.set_while_counting |= {*stored, f"{code.co_name}()"}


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
    unplaced: list[str] = []  # Python 3.13 loads two locals at once, at the place of the first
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
        elif step.opname.endswith("_SUBSCR"):
            chain = chains[place] = chain or unplaced
        if names:
            unplaced = names[1:]
        yield step, (previous := chain)


def _names_in(step: dis.Instruction) -> list[str]:
    return list(step.argval) if isinstance(step.argval, tuple) else [step.argval]


def _receiver(chain: list[str]) -> str:
    if chain and chain[-1] in _INDEXERS:
        chain = chain[:-1]
    return "".join(chain[-2:] if chain[-1:] == ["()"] else chain[-1:])
