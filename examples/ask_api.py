"""Send each {"id", "prompt"} to an HTTP API, 32 at a time and at most 50 a second.

API_KEY=... podreduce run examples/ask_api.py -i prompts.jsonl -o answers --output-format jsonl \
    --param url=https://api.example.com/v1/answers

On a cluster, set API_KEY from a Secret, with `pod.env`.
"""

import json
import os
from urllib.request import Request, urlopen

import podreduce as mr


def ask(path, row):
    headers = {
        "Authorization": f"Bearer {os.environ['API_KEY']}",
        "Content-Type": "application/json",
    }
    request = Request(mr.params["url"], json.dumps({"prompt": row["prompt"]}).encode(), headers)
    # A status such as 429 raises, and the retry waits for as long as its Retry-After asks.
    with urlopen(request) as response:
        reply = json.load(response)
    mr.count("tokens", reply["tokens"])
    yield None, {"id": row["id"], "answer": reply["answer"]}


job = mr.Job(map=mr.concurrent(ask, 32, per_second=50, retries=3, timeout=60))
