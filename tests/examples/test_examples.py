"""Each example, run by the command, against an answer found another way."""

import gzip
import io
import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import duckdb
import numpy as np
import pytest
import yaml
from PIL import Image
from warcio import StatusAndHeaders, WARCWriter

from podreduce.spec.job import STAND_IN, parse_spec
from tests.support.examples import (
    EXAMPLES,
    ON_THE_CLUSTER_TOO,
    customers,
    daily_logs,
    lines_of,
    parts_of,
    some_words,
    write_day_of_logs,
)
from tests.support.loopback import Answer, serving


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    command = [sys.executable, "-m", "podreduce", "run", *map(str, arguments), "-o", "out"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return parts_of("out")


def as_dict(parts):
    return {key: json.loads(value) for key, value in (x.split("\t") for x in lines_of(parts))}


def write_pages(pages):
    Path("pages.jsonl").write_text("".join(json.dumps(page) + "\n" for page in pages))


@pytest.mark.parametrize("example", [*ON_THE_CLUSTER_TOO, customers])
def test_here(example):
    arguments, check = example()
    check(run(*arguments))


def test_wordcount():
    Path("a.txt").write_text("The cat's 2 hats.\nthe café, the end")
    found = as_dict(run(EXAMPLES / "wordcount.py", "-i", "a.txt"))
    assert found == {"The": 1, "cat": 1, "s": 1, "hats": 1, "the": 2, "café": 1, "end": 1}


def test_grep():
    license_file = EXAMPLES.parent / "LICENSE"
    expected = subprocess.check_output(["grep", "[Pp]atent", license_file], text=True)
    options = ["--param", "pattern=[Pp]atent", "--split-size", "4Ki"]
    assert lines_of(run(EXAMPLES / "grep.py", "-i", license_file, *options)) == (
        expected.splitlines()
    )


def test_url_frequency():
    urls = [f"/{word}" for word in some_words(300)]
    log = "".join(
        f'::1 - - [01/Jan/2026:00:00:00 +0000] "GET {u}?q HTTP/1.1" 200 5\n' for u in urls
    )
    Path("access.log.gz").write_bytes(gzip.compress(f"{log}garbage\n".encode()))
    assert as_dict(run(EXAMPLES / "url_frequency.py", "-i", "*.gz")) == Counter(urls)


def test_reverse_links():
    write_pages(
        [
            {"url": "http://a/x", "html": '<a href="y">1</a><a href="y">2</a><a href="//b/">'},
            {"url": "http://b/", "html": '<a href="http://a/y">'},
        ]
    )
    assert as_dict(run(EXAMPLES / "reverse_links.py", "-i", "pages.jsonl")) == {
        "http://a/y": ["http://a/x", "http://b/"],
        "http://b/": ["http://a/x"],
    }


def test_term_vectors():
    write_pages(
        {"url": f"http://host{n % 3}/{n}", "text": " ".join(some_words(30, n))} for n in range(30)
    )
    expected = duckdb.sql(
        """select host, list((word, n) order by n desc, word)[:5] from (
             select split_part(url, '/', 3) host, word, count(*) n
             from 'pages.jsonl', unnest(split(text, ' ')) t(word) group by all
           ) group by host"""
    ).fetchall()
    found = as_dict(run(EXAMPLES / "term_vectors.py", "-i", "pages.jsonl", "--split-size", "2Ki"))
    assert found == {host: list(map(list, terms)) for host, terms in expected}


def test_inverted_index():
    Path("docs").mkdir()
    Path("docs/a").write_text("One two\ntwo")
    Path("docs/b").write_text("TWO three")
    found = as_dict(run(EXAMPLES / "inverted_index.py", "-i", "docs", "--format", "whole"))
    assert found == {"one": ["docs/a"], "two": ["docs/a", "docs/b"], "three": ["docs/b"]}


def test_sessions():
    draw = random.Random(0)
    times = draw.sample(range(100_000), 300)
    rows = "".join(f"u{draw.randrange(4)},{time},/p{time % 7}\n" for time in times)
    Path("clicks.csv").write_text(f"user,time,page\n{rows}")
    expected = duckdb.sql(
        """select user, min(time), max(time), list(page order by time) from (
             select *, count_if(gap > 1800) over (partition by user order by time) number from (
               select *, coalesce(time - lag(time) over (partition by user order by time), 0) gap
               from 'clicks.csv')
           ) group by user, number order by 1, 2"""
    ).fetchall()
    run(EXAMPLES / "sessions.py", "-i", "clicks.csv", "--output-format", "jsonl")
    found = duckdb.sql("""select key, start, "end", pages from 'out/*.jsonl' order by 1, 2""")
    assert found.fetchall() == expected
    assert len(expected) > 8


def test_one_day_of_logs_is_replaced():
    arguments, check = daily_logs()
    kept = {part: part.stat().st_mtime_ns for part in run(*arguments) if "12-30" not in str(part)}
    write_day_of_logs(30, seed=1)
    check(run(*arguments[:-1], "logs/date=2026-12-30"))
    assert {part: part.stat().st_mtime_ns for part in kept} == kept


def test_warc():
    with open("crawl.warc.gz", "wb") as file:
        writer = WARCWriter(file)
        writer.write_record(writer.create_warcinfo_record("crawl", {}))
        for name in "ab":
            page = {"payload": io.BytesIO(f"<p>{name}é".encode())}
            page["http_headers"] = StatusAndHeaders("200 OK", [], "HTTP/1.1")
            writer.write_record(writer.create_warc_record(f"http://{name}/", "response", **page))
    parts = run(EXAMPLES / "warc.py", "-i", "crawl.warc.gz", "--output-format", "jsonl")
    assert list(map(json.loads, lines_of(parts))) == [
        {"url": "http://a/", "html": "<p>aé"},
        {"url": "http://b/", "html": "<p>bé"},
    ]


def test_only_map_pods_get_the_gpu():
    spec = parse_spec(STAND_IN | yaml.safe_load((EXAMPLES / "gpu.yaml").read_text()))
    assert spec.resources_for("map").limits == {"nvidia.com/gpu": 1, "memory": "8Gi"}
    assert spec.resources_for("plan").limits == {"memory": "8Gi"}


def test_shares():
    Path("text").write_text("a b a\nB c\n")
    found = as_dict(run(EXAMPLES / "shares.py", "-i", "text", "--named-output", "total", "total"))
    assert {word: tuple(row.values()) for word, row in found.items()} == {
        "a": (0.4, 1),
        "b": (0.4, 1),
        "c": (0.2, 0),
    }
    assert lines_of(parts_of("total")) == ["words\t5"]


def test_ask_api(monkeypatch):
    monkeypatch.setenv("API_KEY", "sesame")
    write_pages({"id": number, "prompt": f"q{number}"} for number in range(5))
    asked = []

    def answer(request):
        asked.append(prompt := json.loads(request.body)["prompt"])
        if request.headers["Authorization"] != "Bearer sesame":
            return Answer(401)
        if prompt == "q1" and asked.count(prompt) == 1:
            return Answer(429, headers={"Retry-After": "0"})
        return Answer(body=json.dumps({"answer": prompt.upper(), "tokens": 3}).encode())

    with serving(answer) as url:
        options = ["--param", f"url={url}", "--output-format", "jsonl"]
        parts = run(EXAMPLES / "ask_api.py", "-i", "pages.jsonl", *options)
    assert list(map(json.loads, lines_of(parts))) == [
        {"id": n, "answer": f"Q{n}"} for n in range(5)
    ]
    assert (len(asked), json.loads(Path("out/_SUCCESS").read_text())["counters"]["tokens"]) == (
        6,
        15,
    )


def test_thumbnails():
    Path("photos/2026").mkdir(parents=True)
    Path("photos/notes.txt").write_text("no image")
    for name, size in {"a.png": (400, 200), "a.jpg": (90, 300), "2026/é.gif": (20, 10)}.items():
        Image.new("RGB", size, "red").save(f"photos/{name}")
    options = ["--format", "bytes", "--output-format", "files", "--param", "root=photos"]
    run(EXAMPLES / "thumbnails.py", "-i", "photos", *options)
    sizes = {}
    for path in Path("out").rglob("*.jpg"):
        with Image.open(path) as image:
            sizes[str(path)] = image.size
    assert sizes == {
        "out/a.png.jpg": (128, 64),
        "out/a.jpg.jpg": (38, 128),
        "out/2026/é.gif.jpg": (20, 10),
    }


def test_training_shards():
    texts = [" ".join(some_words(seed % 30, seed)) for seed in range(100)]
    write_pages({"text": text} for text in texts)
    options = ["--rows-per-file", 64, "--param", "length=16", "--split-size", 2000]
    shards = list(map(np.load, run(EXAMPLES / "training_shards.py", "-i", "pages.jsonl", *options)))
    assert {shard.shape for shard in shards[:-1]} == {(64, 16)}
    found = [[token for token in row if token != 257] for row in np.concatenate(shards).tolist()]
    documents = ([*text.encode(), 256] for text in texts)
    expected = [each[at : at + 16] for each in documents for at in range(0, len(each), 16)]
    assert sorted(found) == sorted(expected) and found != expected
