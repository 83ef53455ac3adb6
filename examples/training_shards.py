"""Tokenise a corpus of {"text"} into shuffled NumPy shards, each with the same number of rows.

podreduce run examples/training_shards.py -i 'crawl/*.jsonl.zst' -o shards --rows-per-file 10000

On a cluster, add `--requirement numpy`. A token is a byte here; put your own tokeniser in `encode`.
"""

import numpy as np

import podreduce as mr

END, PADDING = 256, 257


def encode(text):
    return [*text.encode(errors="replace"), END]


def sequences(path, document):
    tokens, length = encode(document["text"]), int(mr.params.get("length", 512))
    tokens += [PADDING] * (-len(tokens) % length)
    for row in np.array(tokens, np.uint16).reshape(-1, length):
        yield None, row.tobytes()


def save(pairs, file):
    np.save(file, np.stack([np.frombuffer(row, np.uint16) for _, row in pairs]))


job = mr.Job(map=sequences).shuffled(seed=0).then(write=save, suffix=".npy")
