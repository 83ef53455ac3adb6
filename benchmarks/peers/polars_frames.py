"""Polars' lazy frames. It calls the function through `map_elements`, or in a loop of our own."""

import sys
from pathlib import Path

import polars as pl

from benchmarks.jobs import rules


def by_elements(function, names, kind):
    if len(names) == 1:
        return pl.col(names[0]).map_elements(function, kind)
    a, b, c = names
    return pl.struct(names).map_elements(lambda row: function(row[a], row[b], row[c]), kind)


def by_batches(function, names, kind):
    def loop(columns):
        return pl.Series(list(map(function, *(column.to_list() for column in columns))), dtype=kind)

    return pl.map_batches(names, loop, kind, is_elementwise=True)


def summed(frame, value, key):
    return frame.select(key=key, value=value).group_by("key").sum()


def orders(source, call):
    value = call(rules.revenue, ["country", "quantity", "price"], pl.Int64)
    return summed(pl.scan_csv(f"{source}/*"), value, "country")


def events(source, call):
    value = call(rules.engagement, ["device", "url", "milliseconds"], pl.Int64)
    return summed(pl.scan_parquet(f"{source}/*"), value, "device")


def documents(source, call):
    frame = pl.scan_ndjson(f"{source}/*")
    marked = frame.with_columns(mark=call(rules.fingerprint, ["text"], pl.String))
    return marked.drop_nulls("mark").unique("mark", keep="first").drop("mark")


def convert(source, call):
    frame = pl.scan_ndjson(f"{source}/*")
    return frame.with_columns(domain=call(rules.domain, ["email"], pl.String))


if __name__ == "__main__":
    manner, workload, source, target = sys.argv[1:]
    Path(target).mkdir()
    frame = globals()[workload](source, by_elements if manner == "elements" else by_batches)
    frame.sink_parquet(f"{target}/all.parquet", compression="snappy")
