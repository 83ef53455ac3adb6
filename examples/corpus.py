"""Clean a corpus of {"id", "lang", "text"}, from the crawl to shuffled training shards.

podreduce run examples/corpus.py -i 'crawl/*.jsonl.zst' -o clean --output-format parquet \
    --partition-output-by lang --named-output rejected rejected

Only ids and hashes go through the shuffles that find copies. A join brings each verdict back.
"""

import hashlib
import struct
from bisect import bisect
from zlib import crc32

import podreduce as mr

BANDS, ROWS = 14, 8  # documents that share about 75 % of their phrases meet in some band
POINTS = range(0, 2**32, 2**32 // (BANDS * ROWS) + 1)
BAND = struct.Struct(f"<B{ROWS}I")


def flaw(words):
    if len(words) < 20:
        return "too short"
    return "repetitive" if len(set(words)) < len(words) / 5 else None


def digest(data, size):
    return hashlib.blake2b(data, digest_size=size).digest()


def bands(words):
    """MinHash with one permutation: the first hash of a phrase after each of some points."""
    hashes = sorted(map(crc32, map(b" ".join, zip(words, words[1:], words[2:], strict=False))))
    signature = [hashes[bisect(hashes, point) % len(hashes)] for point in POINTS]
    return [digest(BAND.pack(band, *signature[band::BANDS]), 8) for band in range(BANDS)]


def variety(words):
    return len(set(words)) / len(words)


def words_of(document):
    return document["text"].lower().encode().split()


def reject(document, reason):
    mr.count(reason)
    mr.emit("rejected", None, {"id": document["id"], "text": document["text"], "reason": reason})


def check_quality(path, document):
    if reason := flaw(words := words_of(document)):
        reject(document, reason)
    else:
        yield document["id"], {**document, "variety": variety(words)}


def fingerprints(document_id, document):
    words = words_of(document)
    yield ("copy", digest(b" ".join(words), 16)), document_id
    for band in bands(words):
        yield band, document_id


def link(fingerprint, ids):
    first = next(ids)
    for other in ids:
        yield (first, other), isinstance(fingerprint, tuple)


def exact_copy(edge, is_exact):
    if is_exact:
        yield edge[1], "copy"


def near_copy(document_id, least):
    if document_id != least:
        yield document_id, "near copy"


def drop_copies(document_id, joined):
    document, verdicts = joined
    if verdicts:
        reject(document, verdicts[0])
    else:
        yield document_id, document


def score(document_id, document):
    yield "variety", document["variety"]


def drop_dull(document_id, document):
    if document["variety"] < mr.side["cut"]["variety"]:
        reject(document, "dull")
    else:
        yield None, document


documents = mr.Job(map=check_quality, name="quality")
links = documents.then(map=fingerprints, reduce=link, sort_values_by=lambda id: id, name="links")
groups = mr.components(links.then(map=lambda edge, is_exact: [edge]))
verdicts = mr.Job(map={links: exact_copy, groups: near_copy}, name="verdicts")
unique = documents.join(verdicts).then(map=drop_copies, name="unique")
cut = unique.then(map=score, reduce=mr.agg.quantile(0.1), name="cut")
job = unique.then(map=drop_dull, side={"cut": cut}, name="varied").shuffled(1, name="shuffle")
