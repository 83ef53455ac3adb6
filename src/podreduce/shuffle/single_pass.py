"""Detecting a second pass over a key's values, which can be read only once.

`max(values)` and then `sum(values)` would silently give a sum of 0. But code may also read its
values in chunks, as with `islice`, and then its last pass rightly finds nothing. The bytecode
around the earlier pass tells the two apart. It is inspected only when a second pass begins.
"""

import dis
import sys
from functools import cache
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

from podreduce.errors import CodeError

STALE_VALUES = (
    "The values of a key were read after the next key had begun. To keep them, use list(values)."
)

# A pass inside a call of one of these leaves the rest of the values for later.
_PARTIAL_READERS = frozenset({"islice", "takewhile", "zip", "next", "iter"})
# These stop at their answer, so a later pass would get only some of the values.
_SEARCHES = frozenset({"any", "all"})

_Span = tuple[tuple[int, int], tuple[int, int]]  # a start and an end, as lines and columns


class _Pass(NamedTuple):
    expression: _Span
    leaves_the_rest: bool
    is_a_search: bool


def check_later_pass(code: CodeType, offset: int, is_used_up: bool, depth: int = 1) -> bool:
    """Raises `CodeError` if a new pass would miss values that an earlier pass has consumed.

    The earlier pass began at `offset` in `code`. The new one begins `depth` frames up the stack.
    Returns False if it is no new pass at all.
    """
    frame = sys._getframe(depth)
    if _repeats_a_generators_iter(frame.f_code, frame.f_lasti):
        return False
    earlier = _pass_at(code, offset)
    if earlier.leaves_the_rest or not (is_used_up or earlier.is_a_search):
        return True
    if not is_used_up and _pass_at(frame.f_code, frame.f_lasti).expression == earlier.expression:
        return True
    raise CodeError(
        f"The values can be read only once, and line {earlier.expression[0][0]} has read them "
        "already. To go over them again, begin with values = list(values)."
    )


@cache
def _repeats_a_generators_iter(code: CodeType, offset: int) -> bool:
    """In Python 3.13, a generator expression calls `iter` where it is made, and again inside."""
    if code.co_name != "<genexpr>":
        return False
    maker = dis.get_instructions(compile("(each for each in given)", "", "eval"))
    before = [each for each in dis.get_instructions(code) if each.offset < offset]
    return before[-1].argval == ".0" and any(each.opname == "GET_ITER" for each in maker)


@cache
def _pass_at(code: CodeType, offset: int) -> _Pass:
    instructions = list(dis.get_instructions(code))
    at = max(n for n, each in enumerate(instructions) if each.offset <= offset)
    own = _span_of(instructions[at])
    calls = (_span_of(each) for each in instructions if each.opname.startswith("CALL"))
    around = [own, *(call for call in calls if _holds(call, own))]
    expression = min(start for start, _ in around), max(end for _, end in around)
    names = {
        each.argval
        for each in instructions
        if each.opname.startswith("LOAD_") and isinstance(each.argval, str)
        if "CONST" not in each.opname and _holds(expression, _span_of(each))
    }
    return _Pass(
        expression,
        not _PARTIAL_READERS.isdisjoint(names) or _loop_may_end_early(code, instructions, at),
        not _SEARCHES.isdisjoint(names),
    )


def _loop_may_end_early(code: CodeType, instructions: list[dis.Instruction], at: int) -> bool:
    """Whether the `for` over the iterator that is made at `at` has a `break` or a `return`.

    It follows the jumps, since the compiler moves a body's `except` blocks out of the loop.
    """
    loop = next((each for each in instructions[at:] if each.opname == "FOR_ITER"), None)
    if loop is None or not _holds(_span_of(loop), _span_of(instructions[at])):
        return False
    following = {one.offset: other.offset for one, other in pairwise(instructions)}
    by_offset = {each.offset: each for each in instructions}
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]

    def handlers(offset: int) -> set[int]:
        return {each.target for each in entries if each.start <= offset < each.end}

    seen, waiting = {loop.offset, *handlers(loop.offset)}, {following[loop.offset]}
    while waiting := waiting - seen:
        seen.add((step := by_offset[waiting.pop()]).offset)
        is_outside = step.opname == "GET_ITER" and step.offset < loop.offset
        if is_outside or step.opname in ("RETURN_VALUE", "RETURN_CONST"):
            return True
        waiting |= handlers(step.offset) | ({step.argval} if step.opcode in dis.hasjrel else set())
        if not step.opname.startswith(("JUMP_BACKWARD", "JUMP_FORWARD", "RAISE", "RERAISE")):
            waiting.add(following[step.offset])
    return False


def _span_of(instruction: dis.Instruction) -> _Span:
    line, end_line, column, end_column = (n or 0 for n in instruction.positions or [0] * 4)
    return (line, column), (end_line, end_column)


def _holds(outer: _Span, inner: _Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]
