"""Embed each {"id", "text"} with a model, 64 at a time. `gpu.yaml` asks for a GPU.

podreduce run examples/embeddings.py -i 'documents/*.jsonl' -o vectors --output-format parquet \
    --requirement onnxruntime --requirement 'tokenizers<1'
"""

from functools import cache

import pyarrow as pa
from sentence_model import SentenceModel

import podreduce as mr


@cache  # once for each task, and never in the plan
def model():
    mr.count("models loaded")
    return SentenceModel(mr.params.get("model", "Xenova/all-MiniLM-L6-v2"))


def embed(paths, rows):
    vectors = model().encode([row["text"] for row in rows])
    for row, vector in zip(rows, vectors, strict=True):
        yield None, {"id": row["id"], "vector": vector}


schema = pa.schema([("id", pa.int64()), ("vector", pa.list_(pa.float32()))])
job = mr.Job(map=mr.batched(embed, 64), schema=schema)
