"""The pages of a web crawl, with warcio. A `read` function takes any format that has a library.

podreduce run examples/warc.py -i 'crawl/*.warc.gz' -o pages --output-format jsonl \
    --requirement warcio
"""

from warcio.archiveiterator import ArchiveIterator

import podreduce as mr


def responses(path, file):
    for record in ArchiveIterator(file):
        if record.rec_type == "response":
            yield record.rec_headers["WARC-Target-URI"], record.content_stream().read()


def page(url, body):
    yield None, {"url": url, "html": body.decode(errors="replace")}


job = mr.Job(read=responses, map=page)
