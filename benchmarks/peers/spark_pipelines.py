"""Whole pipelines in PySpark. What is read twice is cached, and what is small is broadcast."""

import heapq
import json
import math
import random
import statistics
from collections import Counter, defaultdict
from operator import add

from examples import corpus_rules as rules


def as_json(row):
    return json.dumps(row, separators=(",", ":"))


def grouped(pairs, partitions=2):
    """`groupByKey` spends most of its time on being ready to spill."""

    def in_memory(partition):
        groups = defaultdict(list)
        for key, value in partition:
            groups[key].append(value)
        return groups.items()

    return pairs.partitionBy(partitions).mapPartitions(in_memory, preservesPartitioning=True)


def judged(line):
    document = json.loads(line)
    words = rules.words_of(document)
    reason = rules.flaw(words)
    return document if reason else {**document, "variety": rules.variety(words)}, reason


def fingerprints(document):
    words = rules.words_of(document)
    yield ("copy", rules.digest(b" ".join(words), 16)), document["id"]
    for band in rules.bands(words):
        yield band, document["id"]


def links(group):
    first, *others = sorted(group[1])
    return [(first, other, isinstance(group[0], tuple)) for other in others]


def verdicts_of(edges):
    """By union-find on the driver, where so few edges fit."""
    parents = {}

    def root(node):
        while parents.setdefault(node, node) != node:
            parents[node] = node = parents[parents[node]]
        return node

    for one, other, _ in edges:
        low, high = sorted((root(one), root(other)))
        parents[high] = low
    near = {node: "near copy" for node in list(parents) if root(node) != node}
    return near | {other: "copy" for _, other, is_exact in edges if is_exact}


def corpus(lines, target):
    documents = lines.map(judged).cache()
    clean = documents.filter(lambda each: not each[1]).keys()
    edges = grouped(clean.flatMap(fingerprints)).flatMap(links).collect()
    verdicts = lines.context.broadcast(verdicts_of(edges))
    unique = clean.filter(lambda each: each["id"] not in verdicts.value)
    varieties = unique.map(lambda each: each["variety"]).collect()
    cut = statistics.quantiles(varieties, n=10, method="inclusive")[0]

    def rejection(each):
        document, reason = each
        reason = reason or verdicts.value.get(document["id"])
        if reason := reason or ("dull" if document["variety"] < cut else None):
            yield as_json({"id": document["id"], "text": document["text"], "reason": reason})

    documents.flatMap(rejection).saveAsTextFile(f"{target}-rejected")
    kept = unique.filter(lambda each: each["variety"] >= cut)
    drawn = kept.map(
        lambda each: (random.random(), as_json({"id": each["id"], "text": each["text"]}))
    )
    return drawn.partitionBy(2).mapPartitions(sorted).values()


def term_counts(line):
    document = json.loads(line)
    return document["id"], dict(Counter(document["text"].lower().split()))


def tfidf(lines, target):
    documents = lines.map(term_counts).cache()
    total = documents.count()
    in_partition = documents.mapPartitions(lambda p: Counter(t for _, c in p for t in c).items())
    spread = in_partition.reduceByKey(add, 2).mapValues(lambda count: math.log(total / count))
    rarities = lines.context.broadcast(spread.collectAsMap())

    def keywords(document):
        (key, counts), rarity = document, rarities.value
        best = heapq.nlargest(5, counts, key=lambda term: counts[term] * rarity[term])
        return as_json({"key": key, "value": best})

    return documents.map(keywords)


def pagerank(lines, target):
    outgoing = grouped(lines.map(str.split)).cache()
    ranks = dict.fromkeys(outgoing.keys().collect(), 1.0)
    for _ in range(8):
        sent = lines.context.broadcast(ranks)

        def share(pair, sent=sent):
            page, targets = pair
            amount = sent.value.get(page, 0.15) / len(targets)
            return [(target, amount) for target in targets]

        received = outgoing.flatMap(share).reduceByKey(add, 2)
        ranks = received.mapValues(lambda amount: 0.15 + 0.85 * amount).collectAsMap()
    return lines.context.parallelize([f"{page}\t{rank:.4f}" for page, rank in ranks.items()], 2)


PIPELINES = {"corpus": corpus, "tfidf": tfidf, "pagerank": pagerank}
