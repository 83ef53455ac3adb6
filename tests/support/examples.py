"""Seeded input for the examples that run both here and on the cluster, with independent answers.

Each function writes its input into the current folder, and gives the command's arguments and a
check of the output's parts.
"""

import gzip
import json
import math
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import duckdb
import numpy as np
import zstandard

EXAMPLES = Path(__file__).parents[2] / "examples"


def parts_of(folder):
    return sorted(Path(folder).rglob("part-*"))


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


def _documents():
    draw = random.Random(0)
    documents = []
    for number in range(150):
        words = [f"w{draw.randrange(draw.choice([300, 5000]))}" for _ in range(240)]
        earlier = draw.choice(documents)["text"] if documents else ""
        texts = [" ".join(words[:5]), "buy now " * 30, earlier.upper(), f"{earlier} n{number}"]
        text = draw.choice(texts + [" ".join(words)] * 6)
        documents.append({"id": number, "lang": draw.choice(["en", "de", "pt/BR"]), "text": text})
    return documents


def _write_documents():
    documents = _documents()
    for number, start in enumerate((0, 75)):
        lines = "".join(json.dumps(each) + "\n" for each in documents[start : start + 75])
        Path(f"{number}.jsonl.zst").write_bytes(zstandard.compress(lines.encode()))
    return documents


def _reason_to_reject(words, earlier):
    """By comparing it with every earlier document."""

    def phrases(words):
        return set(zip(words, words[1:], words[2:], strict=False))

    if len(words) < 20:
        return "too short"
    if 5 * len(set(words)) < len(words):
        return "repetitive"
    if words in earlier:
        return "copy"
    own = phrases(words)
    is_near = any(len(own & other) > 0.9 * len(own | other) for other in map(phrases, earlier))
    return "near copy" if is_near else None


def corpus():
    documents = _write_documents()
    words = [document["text"].lower().split() for document in documents]
    reasons = [_reason_to_reject(each, words[:at]) for at, each in enumerate(words)]
    varieties = {at: len(set(w)) / len(w) for at, w in enumerate(words) if not reasons[at]}
    cut = np.quantile(list(varieties.values()), 0.1)
    reasons = [
        reason or ("dull" if varieties[at] < cut else None) for at, reason in enumerate(reasons)
    ]
    judged = [(*each.values(), reason) for each, reason in zip(documents, reasons, strict=True)]
    assert len(set(reasons)) == 6

    def check(parts):
        kept = duckdb.read_parquet(list(map(str, parts)), hive_partitioning=True)
        rows = kept.select("id, lang, text, null").fetchall()
        assert sorted(rows) == [row for row in judged if not row[-1]]
        assert (english := [row for row in rows if row[1] == "en"]) != sorted(english)
        rejected = duckdb.read_parquet(f"{parts[0].parents[2]}/rejected/*.parquet")
        assert rejected.order("id").fetchall() == [row for row in judged if row[-1]]
        counters = json.loads((parts[0].parents[1] / "_SUCCESS").read_text())["counters"]
        shuffles = [n.removesuffix(".shuffled_records") for n in counters if "shuffled_rec" in n]
        carried = sum(counters[f"{n}.output_bytes"] for n in shuffles if n != "shuffle.map")
        assert carried < 0.3 * sum(len(each["text"]) for each in documents)

    shape = ["--output-format", "parquet", "--partition-output-by", "lang", "--overwrite"]
    rejects = ["--named-output", "rejected", "rejected"]
    return [EXAMPLES / "corpus.py", "-i", "*.zst", *shape, *rejects], check


def tfidf():
    texts = {each["id"]: each["text"].lower().split() for each in _write_documents()}
    spread = Counter(word for words in texts.values() for word in set(words))

    def best(words):
        weights = {w: words.count(w) * math.log(len(texts) / spread[w]) for w in words}
        return sorted(weights, key=lambda word: -weights[word])[:5]

    def check(parts):
        rows = [tuple(json.loads(line).values()) for line in lines_of(parts)]
        assert rows == [(number, best(words)) for number, words in texts.items()]

    return [EXAMPLES / "tfidf.py", "-i", "*.zst", "--output-format", "jsonl"], check


def _shop():
    tables = {
        "customers.csv": "select range id, 'land ' || range % 3 country from range(40)",
        "products.jsonl": "select range id, 'c' || range % 4 category, range / 4 price "
        "from range(25)",
        "orders.parquet": "select range * 7 % 50 customer_id, range * 11 % 27 product_id, "
        "range % 5 quantity from range(900)",
    }
    for name, query in tables.items():
        duckdb.sql(f"copy ({query}) to '{name}'")
    return [word for name in tables for word in ("--named-input", name.split(".")[0], name)]


def customers():
    inputs = _shop()
    duckdb.sql("copy (select range * 3 customer_id from range(99)) to 'orders.parquet'")

    def check(parts):
        assert [json.loads(line)["key"] for line in lines_of(parts)] == list(range(0, 40, 3))
        assert len(lines_of(sorted(Path("idle").glob("part-*")))) == 26

    outputs = ["--named-output", "idle", "idle", "--output-format", "jsonl"]
    return [EXAMPLES / "customers.py", *inputs[:3], *inputs[6:], *outputs], check


def revenue():
    inputs = _shop()
    expected = duckdb.sql(
        "select country, category, count(*), count(distinct customer_id), sum(quantity * price), "
        "median(quantity * price), max(quantity * price) from 'orders.parquet' "
        "join 'customers.csv' c on c.id = customer_id join 'products.jsonl' p on p.id = product_id "
        "group by all order by all"
    ).fetchall()

    def check(parts):
        assert duckdb.read_parquet(list(map(str, parts))).order("all").fetchall() == expected
        assert len(expected) == 12

    return [EXAMPLES / "revenue.py", *inputs, "--output-format", "parquet"], check


def pagerank():
    draw = random.Random(0)
    edges = [(draw.randrange(25), draw.randrange(30)) for _ in range(200)]
    Path("links.txt").write_text("".join(f"{source} {target}\n" for source, target in edges))
    links, ranks, rounds, moved = np.zeros((30, 30)), np.ones(30), 0, math.inf
    for source, target in edges:
        links[target, source] += 1
    while moved > 0.1:
        following = 0.15 + 0.85 * (links / np.maximum(1, links.sum(axis=0))) @ ranks
        ranks, rounds, moved = following, rounds + 1, abs(following - ranks).max()

    def check(parts):
        found = {int(page): float(rank) for page, rank in map(str.split, lines_of(parts))}
        assert np.allclose([found[page] for page in range(30)], ranks, rtol=1e-12, atol=0)
        counters = json.loads(parts[0].with_name("_SUCCESS").read_text())["counters"]
        assert counters["ranks.rounds"] == rounds > 2

    return [EXAMPLES / "pagerank.py", "-i", "links.txt", "--param", "tolerance=0.1"], check


def kmeans():
    points = np.random.default_rng(1).normal(size=(90, 2)) + np.repeat(
        [[0, 0], [9, 0], [0, 9]], 30, 0
    )
    Path("points.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in points))
    centres, before = points[:3], None
    while not np.array_equal(centres, before):
        nearest = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        before, centres = centres, np.array([points[nearest == k].mean(axis=0) for k in range(3)])

    def check(parts):
        found = [json.loads(line)["value"] for line in lines_of(parts)]
        assert np.allclose(found, centres, rtol=1e-12, atol=0)

    options = ["--param", "k=3", "--output-format", "jsonl"]
    return [EXAMPLES / "kmeans.py", "-i", "points.csv", *options], check


_TINY_MODEL = """
class SentenceModel:
    def __init__(self, name):
        self.letters = name

    def encode(self, texts):
        return [[text.count(letter) / 4 for letter in self.letters] for text in texts]
"""


def embeddings():
    shutil.copy(EXAMPLES / "embeddings.py", ".")
    Path("sentence_model.py").write_text(_TINY_MODEL)
    rows = [{"id": number, "text": " ".join(some_words(9, number))} for number in range(201)]
    Path("texts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    share = "(length(text) - length(replace(text, letter, ''))) / 4"
    vector = f"[{share} for letter in ['a', 'u', 'é']]"
    expected = duckdb.sql(f"select id, {vector} from 'texts.jsonl' order by id").fetchall()

    def check(parts):
        assert duckdb.read_parquet(list(map(str, parts))).fetchall() == expected
        summary = json.loads(parts[0].with_name("_SUCCESS").read_text())
        assert summary["counters"]["models loaded"] == len(parts) == 2

    options = ["--param", "model=aué", "--output-format", "parquet", "--split-size", 8000]
    return ["embeddings.py", "-i", "texts.jsonl", *options], check


def write_day_of_logs(day, seed):
    draw = random.Random(seed)
    rows = [{"user": f"u{draw.randrange(6)}", "bytes": draw.randrange(999)} for _ in range(200)]
    path = Path(f"logs/date=2026-12-{day}/access.jsonl.gz")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode()))


def daily_logs():
    Path("users.csv").write_text("user,plan\nu0,free\nu1,free\nu2,pro\nu3,team\n")
    for day in (29, 30, 31):
        write_day_of_logs(day, day)
    folder = Path.cwd()

    def check(parts):
        expected = duckdb.sql(
            f"select date, coalesce(plan, 'unknown'), sum(bytes) from '{folder}/logs/*/*.jsonl.gz' "
            f"left join '{folder}/users.csv' using (user) group by all order by all"
        )
        found = duckdb.read_parquet(list(map(str, parts)), hive_partitioning=True)
        assert found.select("date, plan, bytes").order("all").fetchall() == expected.fetchall()

    shape = ["--output-format", "parquet", "--partition-output-by", "date"]
    job = [EXAMPLES / "daily_logs.py", "--file", "users.csv", *shape, "--overwrite-partitions"]
    return [*job, "-i", "logs/date=2026-12-{29..31}"], check


ON_THE_CLUSTER_TOO = [sort, join, top_words, streaming, embeddings, daily_logs]
ON_THE_CLUSTER_TOO += [corpus, tfidf, revenue, pagerank, kmeans]
