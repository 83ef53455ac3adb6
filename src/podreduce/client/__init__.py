"""Submitting, following and inspecting jobs on a cluster."""

from podreduce.client.cluster import Cluster, ClusterJob
from podreduce.client.handle import Handle
from podreduce.client.submission import Submission, submit

__all__ = ["Cluster", "ClusterJob", "Handle", "Submission", "submit"]
