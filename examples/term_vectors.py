"""Each host's commonest words, from JSON Lines of {"url": ..., "text": ...}.

podreduce run examples/term_vectors.py -i pages.jsonl -o terms
"""

from collections import Counter
from urllib.parse import urlsplit

import podreduce as mr


def terms(path, page):
    yield urlsplit(page["url"]).hostname, Counter(page["text"].lower().split())


def add(host, vectors):
    total = Counter()
    for vector in vectors:
        total.update(vector)
    yield host, total


def commonest(host, vectors):
    for _, total in add(host, vectors):
        yield host, sorted(total.items(), key=lambda term: (-term[1], term[0]))[:5]


job = mr.Job(map=terms, combine=add, reduce=commonest)
