"""Seeded input. At scale 1 each kind is eight files; a larger scale has more such files."""

import hashlib
import os
import string
from functools import cache
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ.get("PODREDUCE_BENCH_FOLDER", "build/bench")).resolve()
_FILES = 8
_WORDS = _USERS = 500_000


def generated(kind: str, scale: int = 1) -> Path:
    folder = FOLDER / f"{kind}-{scale}"
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(_FILES * scale):
        path = FOLDER / "files" / f"{kind}-{seed:03}.txt"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.with_suffix(".new").write_bytes(_MAKERS[kind](np.random.default_rng(seed)))
            path.with_suffix(".new").rename(path)
        if not (folder / path.name).exists():
            os.link(path, folder / path.name)
    return folder


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


def digest(output: Path, ordered: bool) -> str:
    """Of an output's lines, whatever parts they are in."""
    total = hashlib.sha256()
    parts = (part.read_bytes() for part in sorted(output.glob("part-*")))
    for data in parts if ordered else [b"\n".join(sorted(b"".join(parts).splitlines()))]:
        total.update(data)
    return total.hexdigest()


@cache
def _vocabulary() -> np.ndarray:
    """Common words are short, as in real text."""
    draw, words = np.random.default_rng(0), {}
    while len(words) < _WORDS:
        length = 3 + (len(words) > 30) + (len(words) > 3000) + draw.integers(5)
        words[bytes(draw.integers(97, 123, length, np.uint8))] = None
    return np.array(list(words), dtype=object)


def _text(draw: np.random.Generator) -> bytes:
    weights = 1 / np.arange(1, _WORDS + 1)
    ranks = draw.choice(_WORDS, (310_400, 12), p=weights / weights.sum())
    return b"".join(b" ".join(line) + b"\n" for line in _vocabulary()[ranks].tolist())


def _records(draw: np.random.Generator) -> bytes:
    alphabet = np.frombuffer((string.ascii_letters + string.digits).encode(), np.uint8)
    records = draw.choice(alphabet, (250_000, 100))
    records[:, -1] = ord("\n")
    return records.tobytes()


def _clicks(draw: np.random.Generator) -> bytes:
    clicks = draw.integers([_USERS, 86_400, 1000], size=(625_000, 3)).tolist()
    return b"".join(b"user%d\t%d\t/page/%d\n" % (u, 1_800_000_000 + t, p) for u, t, p in clicks)


_MAKERS = {"text": _text, "records": _records, "clicks": _clicks}
