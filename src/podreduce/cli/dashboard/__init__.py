"""Status pages for cluster jobs and local runs, served on loopback."""

from podreduce.cli.dashboard.server import serve

__all__ = ["serve"]
