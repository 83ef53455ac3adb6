"""Sort 100-byte records by their first 10 bytes, as TeraSort does. The parts, in order, are sorted.

podreduce run examples/sort.py --spec examples/sort.yaml -o sorted
"""

import podreduce as mr


def split(path, record):
    yield record[:10], record[10:]


job = mr.Job(map=split, total_order=True)
