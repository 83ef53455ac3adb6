"""PySpark's word count from S3 to S3, once for each output, in one session.

PySpark's package has no s3a jars, so the tasks use minio. That spares Spark a listing and a commit.
As soon as an output is stored, the program prints `stored` and the seconds that its job took.
"""

import argparse
import io
import os
import time
from functools import partial
from operator import add
from urllib.parse import urlsplit

from pyspark import SparkContext, cloudpickle

from benchmarks.peers import functions as f


def connect():
    from minio import Minio  # only the executors have it

    endpoint = urlsplit(os.environ["AWS_ENDPOINT_URL"])
    keys = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    region = os.environ["AWS_REGION"]
    return Minio(endpoint.netloc, *keys, secure=endpoint.scheme == "https", region=region)


def bucket_and_key(url):
    return url.removeprefix("s3://").split("/", 1)


def read_pairs(urls):
    store = connect()
    for url in urls:
        text = store.get_object(*bucket_and_key(url)).data.decode()
        for line in text.splitlines():
            yield from f.words(line)


def write_part(output, number, pairs):
    data = "".join(f"{f.as_line(pair)}\n" for pair in pairs).encode()
    connect().put_object(*bucket_and_key(f"{output}/part-{number:05}"), io.BytesIO(data), len(data))
    return ()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--inputs", nargs="+")
    parser.add_argument("--outputs", nargs="+")
    parser.add_argument("--cores", type=int)
    options = parser.parse_args()
    cloudpickle.register_pickle_by_value(f)  # the executors do not have this repository
    tasks = min(options.cores, len(options.inputs))
    with SparkContext() as spark:
        for output in options.outputs:
            began = time.perf_counter()
            pairs = spark.parallelize(options.inputs, tasks).mapPartitions(read_pairs)
            counts = pairs.reduceByKey(add, tasks)
            counts.mapPartitionsWithIndex(partial(write_part, output)).collect()
            print("stored", time.perf_counter() - began, flush=True)
