"""Clean a corpus of {"id", "lang", "text"}, from the crawl to shuffled training shards.

podreduce run examples/corpus.py -i 'crawl/*.jsonl.zst' -o clean --output-format parquet \
    --partition-output-by lang --named-output rejected rejected

Only numbers and hashes go through the shuffles that find copies. A join brings each verdict back.
"""

from corpus_rules import bands, digest, flaw, variety, words_of

import podreduce as mr


def reject(document, reason):
    mr.count(reason)
    mr.emit("rejected", None, {**document, "reason": reason})


def check_quality(path, document):
    if reason := flaw(words := words_of(document)):
        reject(document, reason)
    else:
        yield variety(words), document


def sign(score, document):
    words = words_of(document)
    yield score, (document, digest(b" ".join(words), 16), bands(words))


def fingerprints(number, scored):
    _, (_, whole, its_bands) = scored
    yield ("copy", whole), number
    for band in its_bands:
        yield band, number


def link(fingerprint, numbers):
    first = next(numbers)  # values arrive in input order
    for later in numbers:
        yield (first, later), isinstance(fingerprint, tuple)


def exact_copy(edge, is_exact):
    if is_exact:
        yield edge[1], "copy"


def near_copy(number, first):
    if number != first:
        yield number, "near copy"


def drop_copies(number, joined):
    (score, (document, _, _)), verdicts = joined
    if verdicts:
        reject(document, verdicts[0])
    else:
        yield score, document


def drop_dull(score, document):
    if score < mr.side["cut"]["score"]:
        reject(document, "dull")
    else:
        yield None, document


# Signing comes before numbering, so that with a cache a new file has only its own documents signed.
signed = mr.Job(map=check_quality, name="quality").then(map=sign, name="sign")
documents = signed.numbered(name="number")
links = documents.then(map=fingerprints, reduce=link, name="links")
groups = mr.components(links.then(map=lambda edge, is_exact: [edge]))
verdicts = mr.Job(map={links: exact_copy, groups: near_copy}, name="verdicts")
unique = documents.join(verdicts).then(map=drop_copies, name="unique")
cut = unique.then(map=lambda score, _: [("score", score)], reduce=mr.agg.quantile(0.1), name="cut")
job = unique.then(map=drop_dull, side={"cut": cut}, name="varied").shuffled(1, name="shuffle")
