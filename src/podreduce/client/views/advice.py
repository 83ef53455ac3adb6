"""The commands to suggest after a failure, in the terminal and on the dashboard."""

import re
import shlex

from podreduce.common.urls import is_remote
from podreduce.spec.job import JobSpec
from podreduce.spec.status import JobStatus
from podreduce.spec.task_spec import keeps_partitions

_REPLAYABLE = ("UserError", "BadRecord", "BadPair")
_SKIPS_OFFERED = 10
_CODE_ERRORS = ("UserError", "BadPair", "BadSideInput", "Crashed")


def cluster_address(name: str, namespace: str | None, context: str | None) -> str:
    """The arguments with which another command finds the same job."""
    words = [name, *(["-n", namespace] if namespace else [])]
    return shlex.join(words + (["--context", context] if context else []))


def path_address(output: str) -> str:
    return shlex.quote(output if is_remote(output) or "/" in output else f"./{output}")


def run_address(spec: JobSpec, uid: str) -> str:
    """The path that finds a local run: its output, or its scratch folder if it writes a table."""
    is_shared = keeps_partitions(spec.to_fields())
    return path_address(spec.scratch_folder(uid) if is_shared else spec.output.path)


def after_failure(status: JobStatus, address: str) -> dict[str, str]:
    """Commands by their purpose. `address` is the job's name or path, with its flags."""
    has_a_cause = status.current_failures and status.reason != "Interrupted"
    cause = status.current_failures[-1] if has_a_cause else None
    if (
        status.phase != "Failed"
        or (status.reason == "Interrupted" and not status.checkpoint.code)
        or (cause and cause.task == "plan")
    ):
        return {}  # there is nothing to resume
    if status.reason == "InvalidSpec" and not status.checkpoint.code:
        return {}
    if status.reason == "DeadlineExceeded":
        return {"Give it more time:": f"podreduce resume {address} --timeout DURATION"}
    if status.reason == "NotConverged":
        return {"Run more rounds:": f"podreduce resume {address}"}
    steps = about_attempt(address, cause.reason, "--failed", "") if cause else {}
    new_code = " --code JOB" if cause and cause.reason in _CODE_ERRORS else ""
    steps["Resume the job:"] = f"podreduce resume {address}{new_code}"
    if cause and cause.reason in _REPLAYABLE and re.search(r"(map|reduce)-\d+$", cause.task):
        steps["Or skip it:"] = f"podreduce resume {address} --skip-bad-records {_SKIPS_OFFERED}"
    return steps


def about_attempt(address: str, reason: str, for_logs: str, for_debug: str) -> dict[str, str]:
    """Commands for one attempt. `for_logs` and `for_debug` are the flags that select it."""
    steps = {"See its log:": f"podreduce logs {address} {for_logs}"}
    if reason in _REPLAYABLE:
        steps["Replay it in pdb:"] = f"podreduce debug {address} {for_debug}".rstrip()
    return steps
