"""PySpark's RDDs. Tuned, it gets one map task a core, Kryo, and memory enough never to spill."""

import os
import sys
from collections import defaultdict
from operator import add

from pyspark import SparkConf, SparkContext

from benchmarks.peers import functions as f

TUNING = {
    "spark.driver.memory": "4g",
    "spark.python.worker.memory": "4g",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2",
}
QUIET = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
JOBS = {
    "wordcount": lambda lines: lines.flatMap(f.words).reduceByKey(add, 4).map(f.as_line),
    "sort": lambda lines: lines.map(f.split).sortByKey(numPartitions=4).map(f.as_line),
    "sessions": lambda lines: lines.map(f.click).groupByKey(4).mapValues(f.summary).map(f.as_line),
}


def grouped_in_memory(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups.items()


def tuned_sessions(lines):
    """`groupByKey` spends most of its time on being ready to spill."""
    users = lines.map(f.click).partitionBy(4).mapPartitions(grouped_in_memory)
    return users.mapValues(f.summary).map(f.as_line)


if __name__ == "__main__":
    manner, workload, source, target = sys.argv[1:]
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = QUIET | TUNING if manner == "tuned" else QUIET
    with SparkContext("local[2]", conf=SparkConf().setAll(settings.items())) as spark:
        lines = spark.textFile(source)
        if manner == "tuned":
            lines, JOBS["sessions"] = lines.coalesce(2), tuned_sessions
        JOBS[workload](lines).saveAsTextFile(target)
