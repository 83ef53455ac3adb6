"""The examples give the local result as pods, and code reaches pods from each of its sources."""

import base64
import contextlib
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.cluster.jobs import PATIENCE, unique, word_count
from tests.support.cluster import kubectl, worker_image
from tests.support.examples import ON_THE_CLUSTER_TOO, parts_of
from tests.support.wheels import wheel_of

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]

_CURRENT_FOLDER = threading.Lock()


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(each, marks=[pytest.mark.repeat] * (each.__name__ not in ("sort", "corpus")))
        for each in ON_THE_CLUSTER_TOO
    ],
)
def test_an_example_gives_the_local_result(cluster, example):
    with tempfile.TemporaryDirectory() as folder:
        with _CURRENT_FOLDER, contextlib.chdir(folder):
            arguments, check = example()
        for how in (["run", "-o", "here"], ["submit", "-o", "there", "--name", unique("example")]):
            command = ["podreduce", *how, *map(str, arguments)]
            done = subprocess.run(command, cwd=folder, capture_output=True, timeout=PATIENCE)
            assert done.returncode == 0, done.stderr.decode()
        here, there = parts_of(f"{folder}/here"), parts_of(f"{folder}/there")
        check(there)
        assert list(map(Path.read_bytes, there)) == list(map(Path.read_bytes, here))


def test_code_from_a_config_map_with_a_sibling(cluster):
    data = {"main.py": "from counting import job", "counting.py": word_count()["python"]}
    name = cluster.create("ConfigMap", unique("code"), data=data)
    cluster.submit("configmap", code={"configMap": {"name": name, "key": "main.py"}}).check_counts()


def test_a_module_from_a_package_index_in_the_cluster(cluster):
    file, wheel = wheel_of("counting", word_count()["python"])
    name = unique("index")
    cluster.create("ConfigMap", name, binaryData={file: base64.b64encode(wheel).decode()})
    server = {
        "name": "index",
        "image": worker_image(),
        "command": ["python", "-m", "http.server", "-d", "/index", "8000"],
        "volumeMounts": [{"name": "wheels", "mountPath": "/index/counting"}],
        "readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 1},
    }
    volumes = [{"name": "wheels", "configMap": {"name": name}}]
    spec = {"containers": [server], "volumes": volumes, "terminationGracePeriodSeconds": 0}
    cluster.create("Pod", name, spec=spec)
    kubectl("wait", "--for=condition=Ready", f"pod/{name}", f"--timeout={PATIENCE}s")
    address = kubectl("get", "pod", name, "-o", "jsonpath={.status.podIP}")

    index = {"PIP_INDEX_URL": f"http://{address}:8000/", "PIP_TRUSTED_HOST": address}
    pod = {"env": [{"name": variable, "value": value} for variable, value in index.items()]}
    code = {"module": "counting:job", "requirements": ["counting"]}
    cluster.submit("requirements", code=code, pod=pod).check_counts()
    assert kubectl("logs", name).count(f"GET /counting/{file}") == 1
