"""Warnings that only a whole stage's counters can give."""

from podreduce.spec.names import HELPER_ROLES
from podreduce.workdir.counters import Counters


def add_stage_warnings(counters: Counters) -> None:
    counts = counters.built_in
    for name, count in counts.items():
        stage, _, quantity = name.rpartition(".")
        if stage.endswith(".emitted"):  # the rest is the name of an output
            continue
        function, example = stage.replace(".", "'s "), counters.examples.get(name)
        if quantity == "blank_rows":
            counters.warn(
                [
                    f"Blank rows of CSV were skipped: {count:,}, the first in {example}. If "
                    "they stand for missing values, export the data with empty cells in quotes, "
                    'as "".'
                ]
            )
        elif quantity == "files_left":
            counters.warn_quoting(
                f"{function} left files in its working folder, which is deleted with the task: "
                f"{count:,}, such as ",
                str(example),
                ". Yield what you want to keep, or write it elsewhere.",
            )
        elif quantity == "output_records" and not count and _ran_for_nothing(counts, stage):
            counters.warn(
                [
                    f"{function} gave no pair for any of its {counts[f'{stage}.input_records']:,} "
                    "records. If it should have, look for a missing `yield` or `return`."
                ]
            )


def _ran_for_nothing(counts: dict[str, int], stage: str) -> bool:
    has_emitted = any(name.startswith(f"{stage}.emitted.") for name in counts)
    is_ours = any(f".{role}." in stage for role in HELPER_ROLES)
    return bool(counts.get(f"{stage}.input_records")) and not (has_emitted or is_ours)
