"""Reaches the development cluster, for tests run as `dev/cluster run pytest -m cluster`."""

import os
import subprocess
from functools import cache
from pathlib import Path

import yaml

from tests.support.layers import unavailable

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/podreduce"


def require_cluster():
    if "PODREDUCE_DEV_CLUSTER" not in os.environ:
        unavailable("no cluster: `make cluster-up`, then `dev/cluster run pytest -m cluster`")


def kubectl(*args, input=None, check=True):
    require_cluster()  # so that no test ever reaches the cluster of someone's own kubeconfig
    return _output("kubectl", *args, input=input, check=check)


def helm(*args, input=None, check=True):
    require_cluster()
    return _output("helm", *args, input=input, check=check)


def dev_cluster(*args, input=None, check=True):
    return _output(ROOT / "dev/cluster", *args, input=input, check=check)


@cache
def worker_image():
    image = yaml.safe_load(dev_cluster("values"))["worker"]["image"]
    return f"{image['repository']}:{image['tag']}"


@cache
def tool(name):
    """The path of a program that needs no cluster, such as helm or actionlint."""
    try:
        return dev_cluster("tool", name).strip()
    except AssertionError as error:
        unavailable(str(error))


def _output(*command, input, check):
    """Standard output. With `check=False`, a failed command's standard error follows it."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=input or "", capture_output=True, encoding="utf-8")
    if done.returncode == 0:
        return done.stdout
    output = done.stdout + done.stderr
    if check:
        raise AssertionError(f"`{' '.join(words)}` exited with {done.returncode}:\n{output}")
    return output
