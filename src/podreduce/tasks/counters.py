"""The counters that every job has, named like `map.input_records` or `step2.reduce.spills`."""

from typing import Literal

from podreduce.spec.protocol import Assignment

BuiltIn = Literal[
    "input_records",
    "input_bytes",
    "input_keys",
    "output_records",
    "output_bytes",
    "shuffled_records",  # what is left of a map's output after combining
    "spills",
    "skipped",
    "store_requests",
]


def counter_name(assignment: Assignment, quantity: BuiltIn) -> str:
    step = f"step{assignment.step + 1}." if assignment.step else ""
    return f"{step}{assignment.kind}.{quantity}"
