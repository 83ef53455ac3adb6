"""Seeded input for the examples that run both here and on the cluster, with independent answers.

Each function writes its input into the current folder, and gives the command's arguments and a
check of the output's parts.
"""

import random
import re
from collections import Counter
from pathlib import Path

import duckdb

EXAMPLES = Path(__file__).parents[2] / "examples"


def parts_of(folder):
    return sorted(Path(folder).glob("part-*"))


def lines_of(parts):
    return [line for part in parts for line in part.read_text().splitlines()]


def some_words(count, seed=0):
    draw = random.Random(seed)
    vocabulary = [first + second for first in "abcdeé" for second in "uvwxyz"]
    return draw.choices(vocabulary, [1 / rank for rank in range(1, 37)], k=count)


def _write_text():
    text = "".join(" ".join(some_words(8, seed)) + "\n" for seed in range(200))
    Path("text.txt").write_text(text)
    return Counter(re.split(r"\s", text.strip()))


def sort():
    draw = random.Random(0)
    records = [draw.randbytes(100) for _ in range(3000)]
    Path("records.bin").write_bytes(b"".join(records))

    def check(parts):
        assert b"".join(part.read_bytes() for part in parts) == b"".join(sorted(records))
        assert all(part.stat().st_size > 100_000 for part in parts)

    spec = EXAMPLES / "sort.yaml"
    return [EXAMPLES / "sort.py", "--spec", spec, "--reducers", 2, "--split-size", 150_000], check


def join():
    names = "".join(f'{number},"Name, no. {number}"\r\n' for number in range(40))
    Path("customers.csv").write_text(f"\ufeffid,name\r\n{names}")
    orders = "select range as id, range * 7 % 50 as customer_id, range / 4 as total from range(300)"
    duckdb.sql(f"copy ({orders}) to 'orders.parquet'")
    expected = duckdb.sql(
        "select name, o.id, total from 'orders.parquet' o "
        "join 'customers.csv' c on c.id = customer_id order by o.id"
    ).fetchall()

    def check(parts):
        joined = duckdb.read_parquet(list(map(str, parts)))
        assert joined.select("name, id, total").order("id").fetchall() == expected
        assert len(expected) == 240

    inputs = ["--named-input", "customers", "customers.csv"]
    inputs += ["--named-input", "orders", "orders.parquet"]
    return [EXAMPLES / "join.py", *inputs, "--output-format", "parquet", "--reducers", 2], check


def top_words():
    ranked = sorted(_write_text().items(), key=lambda item: (-item[1], item[0]))

    def check(parts):
        assert lines_of(parts) == [f"{word}\t{count}" for word, count in ranked[:10]]

    return [EXAMPLES / "top_words.py", "-i", "text.txt", "--reducers", 2], check


def streaming():
    counts = _write_text()

    def check(parts):
        assert sorted(lines_of(parts)) == sorted(f"{word}\t{n}" for word, n in counts.items())

    return [EXAMPLES / "streaming-job.yaml", "-i", "text.txt", "--split-size", 3000], check


ON_THE_CLUSTER_TOO = [sort, join, top_words, streaming]
