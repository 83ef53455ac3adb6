"""Braces in a path, as a shell expands them: `{a,b}` and `{01..31}`."""

import re

from podreduce.errors import LimitExceeded

BRACES = re.compile(r"\{([^{}]*,[^{}]*|(\d{1,9})\.\.(\d{1,9}))\}")
_MOST_PATHS = 10_000


def expanded(path: str) -> list[str]:
    waiting, done = [path], []
    while waiting:
        if not (braces := BRACES.search(path := waiting.pop())):
            done.append(path)
            continue
        choices, first, last = braces.groups()
        numbers = range(min(int(first), int(last)), max(int(first), int(last)) + 1) if first else ()
        if len(done) + len(waiting) + len(numbers) > _MOST_PATHS:
            raise LimitExceeded(f"Braces expand to more than {_MOST_PATHS:,} paths; use pathsFrom.")
        width = len(first) if first and first.startswith("0") else 0
        words = [f"{number:0{width}}" for number in numbers] or choices.split(",")
        waiting += (
            path[: braces.start()] + word + path[braces.end() :] for word in reversed(words)
        )
    return list(dict.fromkeys(done))
