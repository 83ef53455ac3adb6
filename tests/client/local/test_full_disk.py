"""A disk that fills during a commit loses nothing. The disk is real, in a mount namespace."""

import subprocess
import sys
from pathlib import Path

import pytest

JOB = """
import os, podreduce as mr
job = mr.Job(map=lambda path, count: [(str(n), os.urandom(40_000)) for n in range(int(count))])
"""
SCRIPT = """
mount -t tmpfs -o size=3m tmpfs small
run() { "$0" -m podreduce run job.py -i $1 -o small/out --output-format files --overwrite; }
run 1.txt || exit 1
run 50.txt && exit 2
rm small/out/_claim-*  # or the resume would wait for the dead commit's lease
mount -o remount,size=30m small
"$0" -m podreduce resume small/out && "$0" -m podreduce cat small/out | wc -c
"""


def test_resume_finishes_the_commit_once_there_is_room():
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("this machine allows no mount namespace")
    Path("small").mkdir()
    for name, text in {"job.py": JOB, "1.txt": "1", "50.txt": "50"}.items():
        Path(name).write_text(text)
    command = ["unshare", "-rm", "sh", "-c", SCRIPT, sys.executable]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert "No space left" in ran.stderr and ran.stdout.strip() == "2000000", ran.stderr
