"""PySpark's RDDs. Tuned, it gets one map task a core, Kryo, and memory enough never to spill."""

import os
import sys
from operator import add

from pyspark import SparkConf, SparkContext

from benchmarks.peers import functions as f
from benchmarks.peers.spark_pipelines import PIPELINES, grouped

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


def tuned_sessions(lines):
    return grouped(lines.map(f.click), 4).mapValues(f.summary).map(f.as_line)


if __name__ == "__main__":
    manner, workload, source, target = sys.argv[1:]
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = QUIET | TUNING if manner == "tuned" else QUIET
    with SparkContext("local[2]", conf=SparkConf().setAll(settings.items())) as spark:
        lines = spark.textFile(source)
        if manner == "tuned":
            lines, JOBS["sessions"] = lines.coalesce(2), tuned_sessions
        made = (
            PIPELINES[workload](lines, target) if workload in PIPELINES else JOBS[workload](lines)
        )
        made.saveAsTextFile(target)
