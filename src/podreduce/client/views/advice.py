"""What to type next, for the terminal and the dashboard alike."""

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
    """What another command needs to find the same job."""
    words = [name, *(["-n", namespace] if namespace else [])]
    return shlex.join(words + (["--context", context] if context else []))


def path_address(output: str) -> str:
    return shlex.quote(output if is_remote(output) or "/" in output else f"./{output}")


def run_address(spec: JobSpec, uid: str) -> str:
    """Several runs share a table, so such a run goes by its working folder."""
    is_shared = keeps_partitions(spec.to_fields())
    return path_address(spec.scratch_folder(uid) if is_shared else spec.output.path)


def after_failure(status: JobStatus, address: str) -> dict[str, str]:
    """Commands by their purpose. `address` is the job's name or path, with its flags."""
    cause = status.current_failures[-1] if status.current_failures else None
    if (
        status.phase != "Failed"
        or status.reason == "Interrupted"
        or (cause and cause.task == "plan")
    ):
        return {}  # the message says it all, and there is nothing to go on from
    if status.reason == "NotConverged":
        return {"Run more rounds:": f"podreduce resume {address}"}
    steps = about_attempt(address, cause.reason, "--failed", "") if cause else {}
    new_code = " --code JOB" if cause and cause.reason in _CODE_ERRORS else ""
    steps["Go on from there:"] = f"podreduce resume {address}{new_code}"
    if cause and cause.reason in _REPLAYABLE and re.search(r"(map|reduce)-\d+$", cause.task):
        steps["Or skip it:"] = f"podreduce resume {address} --skip-bad-records {_SKIPS_OFFERED}"
    return steps


def about_attempt(address: str, reason: str, for_logs: str, for_debug: str) -> dict[str, str]:
    """The last two are the flags that choose the attempt."""
    steps = {"See its log:": f"podreduce logs {address} {for_logs}"}
    if reason in _REPLAYABLE:
        steps["Replay it in pdb:"] = f"podreduce debug {address} {for_debug}".rstrip()
    return steps
