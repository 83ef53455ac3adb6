"""Submitting, following and inspecting jobs on a cluster."""

from podreduce.client.cluster import Cluster, ClusterJob

__all__ = ["Cluster", "ClusterJob"]
