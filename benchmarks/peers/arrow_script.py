"""What `mr.tables` is measured against: pyarrow on two processes, a whole file at a time."""

import sys
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv, json

from benchmarks.jobs.arrow_rules import amounts, with_domain

COLUMNS = dict.fromkeys(["country", "quantity", "price"], pa.string())


def totals(table):
    summed = table.group_by("key", use_threads=False).aggregate([("value", "sum")])
    return summed.rename_columns(["key", "value"])


def orders(path):
    chosen = csv.ConvertOptions(column_types=COLUMNS, include_columns=list(COLUMNS))
    table = csv.read_csv(path, csv.ReadOptions(use_threads=False), convert_options=chosen)
    return totals(amounts(path, table))


def convert(target, path):
    table = json.read_json(path, json.ReadOptions(use_threads=False))
    pq.write_table(with_domain(path, table), f"{target}/{path.stem}.parquet")


if __name__ == "__main__":
    workload, source, target = sys.argv[1:]
    Path(target).mkdir()
    paths = sorted(Path(source).iterdir())
    with Pool(2) as pool:
        if workload == "orders_tables":
            parts = pool.map(orders, paths, chunksize=1)
            pq.write_table(totals(pa.concat_tables(parts)), f"{target}/all.parquet")
        else:
            pool.map(partial(convert, target), paths, chunksize=1)
