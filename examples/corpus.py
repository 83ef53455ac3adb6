"""Clean a corpus of {"id", "lang", "text"}: drop poor documents, copies and near copies.

podreduce run examples/corpus.py -i 'crawl/*.jsonl.zst' -o clean --output-format parquet \
    --partition-output-by lang --named-output rejected rejected
"""

import hashlib
import struct

import podreduce as mr

BANDS, ROWS = 16, 8  # documents that share about 70 % of their phrases meet in some band
SIGNATURE = struct.Struct(f"<{BANDS * ROWS}I")


def reject(document, reason):
    mr.count(reason)
    mr.emit("rejected", None, {**document, "reason": reason})


def check_quality(path, document):
    words = document["text"].lower().split()
    if len(words) < 20:
        reject(document, "too short")
    elif len(set(words)) < len(words) / 5:
        reject(document, "repetitive")
    else:
        yield hashlib.sha256(" ".join(words).encode()).digest(), document


def keep_first(digest, documents):
    yield None, next(documents)  # values arrive in input order
    for copy in documents:
        reject(copy, "copy")


def minhash(text):
    words = text.lower().split()
    phrases = {" ".join(words[at : at + 3]).encode() for at in range(len(words) - 2)}
    hashes = [SIGNATURE.unpack(hashlib.shake_128(p).digest(SIGNATURE.size)) for p in phrases]
    return tuple(map(min, zip(*hashes, strict=True)))


def to_bands(_, document):
    yield ("document", document["id"]), document
    signature = minhash(document["text"])
    for band in range(BANDS):
        yield ("band", band, signature[band * ROWS : (band + 1) * ROWS]), document["id"]


def mark_near_copies(key, values):
    if key[0] == "document":
        yield key[1], next(values)
    else:
        for later in sorted(values)[1:]:
            yield later, "near copy"


def drop_marked(document_id, values):
    values = list(values)
    document = next(value for value in values if isinstance(value, dict))
    if len(values) > 1:
        reject(document, "near copy")
    else:
        yield None, document


job = (
    mr.Job(map=check_quality, reduce=keep_first)
    .then(map=to_bands, reduce=mark_near_copies)
    .then(reduce=drop_marked)
)
