"""The examples give the local result as pods, and code reaches pods from each of its sources."""

import base64
import contextlib
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.cluster.jobs import PATIENCE, unique, word_count
from tests.cluster.test_command import podreduce
from tests.support.cluster import kubectl, worker_image
from tests.support.examples import ON_THE_CLUSTER_TOO, parts_of, sort
from tests.support.wheels import wheel_of

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]

_CURRENT_FOLDER = threading.Lock()


@pytest.mark.repeat_except(example=sort)
@pytest.mark.parametrize("example", ON_THE_CLUSTER_TOO)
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


FILES = """
import podreduce as mr

def samples(path, data):
    name = path.removeprefix("in/")
    mr.emit("copies", name, data)
    mr.emit("sizes", name, {f"size {len(data)}": len(data)})
    yield name, {"bin": data}

def save(pairs, file):
    file.writelines(key.encode() for key, _ in pairs)

first = mr.Job(map=samples)
job = first.also(names=first.then(write=save, suffix=".txt"))
"""
NAMED = "{copies: {path: X/copies, format: files}, sizes: {path: X/sizes, format: csv}, "
NAMED += "names: {path: X/names}}"


@pytest.mark.repeat
def test_files_have_the_same_bytes_here_and_there(cluster):
    given = {"_a": b"", "b c+d%20?#&é": b"\x1f\x8b", "e/f": b"1"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in/e").mkdir(parents=True)
        Path(folder, "job.py").write_text(FILES)
        for name, data in given.items():
            Path(folder, "in", name).write_bytes(data)
        found = {}
        for how in ("run", "submit"):
            Path(folder, "spec.yaml").write_text(f"namedOutputs: {NAMED.replace('X', how)}")
            options = "job.py -i in --format bytes --output-format tar --rows-per-file 2"
            words = f"{how} {options} --spec spec.yaml -o {how}/main"
            podreduce(words, *["--name", unique("files")] * (how == "submit"), cwd=folder)
            files = (
                p for p in Path(folder, how).rglob("*") if p.is_file() and p.name != "_SUCCESS"
            )
            found[how] = {str(p.relative_to(f"{folder}/{how}")): p.read_bytes() for p in files}
    assert found["submit"] == found["run"] and "main/part-00001.tar" in found["run"]
    assert {name: found["run"][f"copies/{name}"] for name in given} == given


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
