# A Spark executor. On the worker's image, both systems have the same Python and S3 library.
# benchmarks/spark_on_cluster.py puts Java and PySpark beside this file, so no registry is needed.
ARG WORKER_IMAGE
FROM ${WORKER_IMAGE}
USER 0
COPY java /opt/java
COPY packages /opt/packages
COPY executor /opt/executor
# Compiled ahead, as podreduce is.
RUN python -m compileall -q --invalidation-mode unchecked-hash /opt/packages
ENV PYTHONPATH=/opt/packages SPARK_HOME=/opt/packages/pyspark
USER 65532:65532
WORKDIR /tmp
ENTRYPOINT ["/opt/executor"]
