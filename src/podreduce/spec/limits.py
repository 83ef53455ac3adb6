"""Limits that more than one layer enforces."""

MAX_TASKS = 200_000  # in one phase
MAX_PARTITIONS = 100_000_000  # M × R
MAX_STEPS = 32
MAX_INPUTS = 100
MAX_COUNTERS = 1_000
MAX_COUNTER_NAME = 200
