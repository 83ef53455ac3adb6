"""The five words that set each document of {"id", "text"} apart, by TF-IDF.

podreduce run examples/tfidf.py -i 'crawl/*.jsonl.zst' -o keywords --output-format jsonl
"""

import heapq
import math
from collections import Counter
from itertools import repeat

import podreduce as mr


def term_counts(path, document):
    yield document["id"], dict(Counter(document["text"].lower().split()))


def terms(document_id, counts):
    return zip(counts, repeat(1))


def rarity(term, documents_with_it):
    yield term, math.log(mr.side["total"]["documents"] / documents_with_it)


def best_terms(counts, rarities):
    return heapq.nlargest(5, counts, key=lambda term: counts[term] * rarities[term])


def keywords(document_id, counts):
    yield document_id, best_terms(counts, mr.side["rarities"])


documents = mr.Job(map=term_counts, name="counts")
total = documents.then(map=lambda *_: [("documents", 1)], reduce=sum, name="total")
spread = documents.then(map=terms, reduce=sum, name="spread")
rarities = spread.then(map=rarity, side={"total": total}, name="rarities")
job = documents.then(map=keywords, side={"rarities": rarities}, name="keywords")
