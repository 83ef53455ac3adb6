"""The pages that link to each URL, from JSON Lines of {"url": ..., "html": ...}.

podreduce run examples/reverse_links.py -i pages.jsonl -o backlinks
"""

import re
from urllib.parse import urljoin

import podreduce as mr


def links(path, page):
    for href in re.findall(r'href="([^"]*)"', page["html"]):
        yield urljoin(page["url"], href), page["url"]


def sources(target, pages):
    yield target, sorted(set(pages))


job = mr.Job(map=links, reduce=sources)
