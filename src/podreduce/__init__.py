"""MapReduce for Python, Kubernetes and S3."""
