"""What `corpus.py` finds out about one document."""

import hashlib
import struct
from bisect import bisect
from zlib import crc32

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
