"""Seeded input. At scale 1 each kind is eight files; a larger scale has more such files."""

import hashlib
import json
import os
import string
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard
from pyarrow import csv

FOLDER = Path(os.environ.get("PODREDUCE_BENCH_FOLDER", "build/bench")).resolve()
_FILES = 8
_WORDS = _USERS = 500_000
_PAGES = 200_000


def generated(kind: str, scale: int = 1) -> Path:
    folder = FOLDER / f"{kind}-{scale}"
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(_FILES * scale):
        path = FOLDER / "files" / f"{kind}-{seed:03}.{_EXTENSIONS.get(kind, 'txt')}"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.with_suffix(".new").write_bytes(_MAKERS[kind](np.random.default_rng(seed), seed))
            path.with_suffix(".new").rename(path)
        if not (folder / path.name).exists():
            os.link(path, folder / path.name)
    return folder


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


def digest(output: Path, ordered: bool) -> str:
    """Of an output's lines or rows, whatever parts they are in."""
    if tables := list(map(str, output.glob("*.parquet"))):
        rows = duckdb.read_parquet(tables)
        cells = ", ".join(f'"{name}"::text' for name in sorted(rows.columns))
        return str(rows.aggregate(f"count(*), sum(hash({cells}))").fetchall())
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


def _text(draw: np.random.Generator, seed: int) -> bytes:
    weights = 1 / np.arange(1, _WORDS + 1)
    ranks = draw.choice(_WORDS, (310_400, 12), p=weights / weights.sum())
    return b"".join(b" ".join(line) + b"\n" for line in _vocabulary()[ranks].tolist())


def records(draw: np.random.Generator, seed: int) -> bytes:
    alphabet = np.frombuffer((string.ascii_letters + string.digits).encode(), np.uint8)
    records = draw.choice(alphabet, (250_000, 100))
    records[:, -1] = ord("\n")
    return records.tobytes()


def _clicks(draw: np.random.Generator, seed: int) -> bytes:
    clicks = draw.integers([_USERS, 86_400, 1000], size=(625_000, 3)).tolist()
    return b"".join(b"user%d\t%d\t/page/%d\n" % (u, 1_800_000_000 + t, p) for u, t, p in clicks)


def _orders(draw: np.random.Generator, seed: int) -> bytes:
    countries = [b"DE", b"FR", b"GB", b"JP", b"SE", *(b"X%d" % n for n in range(45))]
    numbers = draw.integers([28, _USERS, 50, 20_000, 9, 50_000], size=(375_000, 6)).tolist()
    rows = (
        b"%d,2026-12-%02d,customer%d,%b,sku-%05d,%d,%.2f\n"
        % (10**8 + seed * 10**6 + n, day + 1, who, countries[where], sku, count + 1, cents / 100)
        for n, (day, who, where, sku, count, cents) in enumerate(numbers)
    )
    return b"order,date,customer,country,product,quantity,price\n" + b"".join(rows)


def _quoted_orders(draw: np.random.Generator, seed: int) -> bytes:
    """The same rows as R and pyarrow write them, with every string in quotes."""
    as_text = csv.ConvertOptions(column_types={"date": pa.string()})
    table = csv.read_csv(pa.py_buffer(_orders(draw, seed)), convert_options=as_text)
    csv.write_csv(table, out := pa.BufferOutputStream())
    return out.getvalue().to_pybytes()


def _events(draw: np.random.Generator, seed: int) -> bytes:
    size = 450_000

    def texts(pattern: str, *bounds: int) -> list[str]:
        return [
            pattern % tuple(row) for row in draw.integers(bounds, size=(size, len(bounds))).tolist()
        ]

    sections = draw.choice(["news", "shop", "login", "help", "video"], size).tolist()
    kinds = draw.choice(["phone", "tablet", "laptop"], size).tolist()
    columns = {
        "id": seed * size + np.arange(size),
        "time": pa.array(1_800_000_000 + draw.integers(86_400, size=size), pa.timestamp("s")),
        "user": texts("user%d", _USERS),
        "session": texts("%016x", 2**62),
        "device": list(map(str.__add__, kinds, texts("-%d", 100))),
        "url": [
            f"https://example.org/{a}/{b}"
            for a, b in zip(sections, texts("%d", 10**5), strict=True)
        ],
        "referrer": texts("https://site%d.example/", 1000),
        "status": draw.choice([200, 304, 404], size),
        "milliseconds": draw.exponential(20_000, size).astype(int),
        "bytes": draw.integers(10**6, size=size),
        "score": draw.random(size),
        "is_new": draw.random(size) < 0.1,
    }
    out = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), out, row_group_size=100_000)
    return out.getvalue().to_pybytes()


def _documents(draw: np.random.Generator, seed: int) -> bytes:
    """One in ten is a copy of an earlier one."""
    weights, lengths = 1 / np.arange(1, _WORDS + 1), draw.integers(80, 400, 18_000)
    words = _vocabulary()[draw.choice(_WORDS, lengths.sum(), p=weights / weights.sum())]
    texts = [b" ".join(each).decode() for each in np.split(words, lengths.cumsum()[:-1])]
    rows = (
        {
            "id": seed * 10**6 + n,
            "url": f"https://site{n % 997}.example/{seed}/{n}",
            "text": texts[draw.integers(n) if n % 10 == 9 else n],
        }
        for n in range(len(texts))
    )
    return zstandard.compress(_json_lines(rows))


def _crawl(draw: np.random.Generator, seed: int) -> bytes:
    """Of ten documents, one is a copy of an earlier one, and one a copy with a word added."""
    weights, lengths = 1 / np.arange(1, _WORDS + 1), draw.integers(10, 400, 6500)
    words = _vocabulary()[draw.choice(_WORDS, lengths.sum(), p=weights / weights.sum())]
    texts = [b" ".join(each).decode() for each in np.split(words, lengths.cumsum()[:-1])]
    for n in range(8, len(texts) - 1, 10):
        texts[n : n + 2] = texts[draw.integers(n)], f"{texts[draw.integers(n)]} updated"
    return _json_lines({"id": seed * 10**6 + n, "text": text} for n, text in enumerate(texts))


def _links(draw: np.random.Generator, seed: int) -> bytes:
    """Eight files are one web of 200,000 pages, of which a few get most links."""
    first, size = seed // _FILES * _PAGES, 250_000
    sources, targets = (
        draw.integers(_PAGES, size=size),
        (_PAGES * draw.random(size) ** 3).astype(int),
    )
    pairs = zip((first + sources).tolist(), (first + targets).tolist(), strict=True)
    return b"".join(b"page%d page%d\n" % pair for pair in pairs)


def _users(draw: np.random.Generator, seed: int) -> bytes:
    numbers = draw.integers([_WORDS, 500, 70, 10_000], size=(187_500, 4)).tolist()
    names = [word.decode() for word in _vocabulary()]
    return _json_lines(
        {
            "id": seed * 10**6 + n,
            "email": f"{names[name]}@Mail{host}.example",
            "age": 18 + age,
            "score": score / 100,
            "active": score % 3 > 0,
        }
        for n, (name, host, age, score) in enumerate(numbers)
    )


def _json_lines(rows: Iterable[dict]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


_MAKERS = {
    "text": _text,
    "records": records,
    "clicks": _clicks,
    "orders": _orders,
    "quoted": _quoted_orders,
    "events": _events,
    "documents": _documents,
    "users": _users,
    "crawl": _crawl,
    "links": _links,
}
_EXTENSIONS = {
    "orders": "csv",
    "quoted": "csv",
    "events": "parquet",
    "documents": "jsonl.zst",
    "users": "jsonl",
    "crawl": "jsonl",
}
