"""The master on Kubernetes: runs each attempt as a pod and checkpoints a job in its status."""
