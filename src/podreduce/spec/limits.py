"""Limits that more than one layer enforces."""

MAX_TASKS = 200_000  # in one phase
MAX_PARTITIONS = 1_000_000_000  # M × R
MAX_PARALLELISM = 5000
MAX_STEPS = 256
REMEMBERED_ROUNDS = 10  # of a loop, whose attempts stay in the history
MAX_ROUNDS = 1_000_000  # of all the loops of a job together
MAX_STEP_NAME = 30
MAX_SIDE_PAIRS = 1_000_000
MAX_SIDE_BYTES = 64 << 20
MAX_INPUTS = 100
MAX_COUNTERS = 1_000
MAX_COUNTER_NAME = 200
MAX_COUNT = 2**63 - 1  # what the status can hold, above zero or below
MAX_NAMED_OUTPUTS = 16
MAX_OUTPUT_PARTITIONS = 10_000  # that one job writes to one output
MAX_FILES = 200_000  # in one output
LEAST_MEMORY = "64Mi"
