apiVersion: v2
name: podreduce
description: MapReduce for Python, Kubernetes and S3, with no JVM and no standing cluster.
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
keywords: [mapreduce, batch, python, s3]
