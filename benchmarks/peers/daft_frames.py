"""Daft's native runner, with `daft.func` in threads or in processes."""

import sys

import daft

from benchmarks.jobs import rules

INT, STR = daft.DataType.int64(), daft.DataType.string()


def summed(frame, value, key):
    return (
        frame.select(daft.col(key).alias("key"), value.alias("value")).groupby("key").sum("value")
    )


def orders(source, call):
    value = call(rules.revenue, ["country", "quantity", "price"], INT)
    return summed(daft.read_csv(f"{source}/*"), value, "country")


def events(source, call):
    value = call(rules.engagement, ["device", "url", "milliseconds"], INT)
    return summed(daft.read_parquet(f"{source}/*"), value, "device")


def documents(source, call):
    frame = daft.read_json(f"{source}/*").with_column(
        "mark", call(rules.fingerprint, ["text"], STR)
    )
    marked = frame.drop_null("mark").collect()
    return marked.join(marked.groupby("mark").min("id").select("id"), "id", how="semi").exclude(
        "mark"
    )


def convert(source, call):
    return daft.read_json(f"{source}/*").with_column("domain", call(rules.domain, ["email"], STR))


if __name__ == "__main__":
    manner, workload, source, target = sys.argv[1:]

    def call(function, names, kind):
        wrapped = daft.func(function, return_dtype=kind, use_process=manner == "processes")
        return wrapped(*map(daft.col, names))

    globals()[workload](source, call).write_parquet(target)
