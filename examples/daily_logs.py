"""Bytes served to each plan, by day. Running it for one day replaces only that day's partition.

podreduce run examples/daily_logs.py -i 'logs/date=2026-12-31' --file users.csv -o usage \
    --output-format parquet --partition-output-by date --overwrite-partitions
"""

import csv
from functools import cache

import podreduce as mr


@cache  # a small table is joined in memory, with no shuffle
def plans():
    with open("users.csv", newline="", encoding="utf-8-sig") as file:
        return {row["user"]: row["plan"] for row in csv.DictReader(file)}


def usage(path, request):
    # The column `date` comes from the name of the file's folder.
    yield (request["date"], plans().get(request["user"], "unknown")), request["bytes"]


def total(key, sizes):
    date, plan = key
    yield None, {"date": date, "plan": plan, "bytes": sum(sizes)}


job = mr.Job(map=usage, combine=sum, reduce=total)
