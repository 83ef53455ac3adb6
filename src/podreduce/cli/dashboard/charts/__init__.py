"""The geometry of the charts. Positions are shares of the width or height, from 0 to 1.

No chart's size grows with the number of tasks: past a limit, each one aggregates.
"""

from podreduce.cli.dashboard.charts.clock import Clock
from podreduce.cli.dashboard.charts.graph import graph
from podreduce.cli.dashboard.charts.nodes import timeline
from podreduce.cli.dashboard.charts.skew import partitions
from podreduce.cli.dashboard.charts.throughput import rates

__all__ = ["Clock", "graph", "partitions", "rates", "timeline"]
