"""The command, as a user types it."""

import hashlib
import json
import random
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from podreduce.client.cluster.connection import Cluster
from tests.cluster.jobs import PATIENCE, manifest, open_store, unique, word_count
from tests.support.cluster import ROOT, dev_cluster, kubectl
from tests.support.shared_data import shared_data
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]

BOOKS_SHA256 = "08d25f8329d8b7054a8330033736775249ffd98ca861f12e24e0cda079322c19"
DIGITS = """
import podreduce as mr
from parsing import parse

job = mr.Job(map=lambda path, line: [(path, parse(line))], reduce=sum)
"""
PARSING = """
def parse(line):
    print("parsing", line)
    return int(line)
"""


def podreduce(words, *more, status=0, **options):
    command = ["podreduce", *words.split(), *more]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == status, done.stderr
    return done


def adopt(cluster, name):
    return cluster.adopt(json.loads(kubectl("get", "mrjob", name, "-o", "json")))


def test_a_cronjob_submits_with_the_charts_role(cluster):
    folder, store = f"s3://podreduce/tests/{unique('nightly')}", open_store()
    store.put(f"{folder}/books/a.txt", b"to be or not to be\n")
    image = yaml.safe_load(dev_cluster("values"))["worker"]["image"]
    example = (ROOT / "examples/cronjob.yaml").read_text().replace("s3://podreduce", folder)
    name = unique("nightly")
    for body in yaml.safe_load_all(example.replace(": nightly", f": {name}")):
        if body["kind"] == "CronJob":
            [container] = body["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
            container["image"] = f"{image['repository']}:{image['tag']}"
            body["spec"]["suspend"] = True  # in case it is 3 a.m.
        cluster.create(body.pop("kind"), name, **body)

    kubectl("create", "job", name, f"--from=cronjob/{name}")
    query = ("get", "job", name, "-o", "jsonpath={.status.conditions[*].type}")
    wait_for(lambda: store.stat(f"{folder}/counts/{name}/_SUCCESS"), "the output", PATIENCE)
    ending = wait_for(lambda: kubectl(*query), "the submitter to exit", PATIENCE)

    assert adopt(cluster, name).output() == [["be", "2"], ["not", "1"], ["or", "1"], ["to", "2"]]
    log = kubectl("logs", f"job/{name}")
    assert "Fail" not in ending and f"1 part in {folder}/counts/{name}" in log

    store.put(f"{folder}/books/b.txt", b"be\n")
    kubectl("create", "job", second := f"{name}-2", f"--from=cronjob/{name}")
    wait_for(lambda: store.stat(f"{folder}/counts/{second}/_SUCCESS"), "the output", PATIENCE)
    job = adopt(cluster, second)
    assert job.output()[0] == ["be", "3"] and job.status["counters"]["map.reused_tasks"] == 1


def test_a_failure_is_found_replayed_and_resumed(cluster):
    name = unique("digits")
    with tempfile.TemporaryDirectory() as here:
        for file, text in {"job.py": DIGITS, "parsing.py": PARSING, "n": "1\nthree\n4\n"}.items():
            Path(here, file).write_text(text)
        submit = f"submit job.py -i n -o out --name {name} --max-attempts 1"
        failure = podreduce(submit, status=1, cwd=here).stderr
        job = adopt(cluster, name)
        assert "parsing.py:4" in failure and "at n, line 2" in failure
        assert f"podreduce logs {name} --failed" in failure
        assert "map-0, attempt 0" in kubectl("mr", "status", name)

        kubectl("delete", "pod", job.pods("map-0")[0]["metadata"]["name"])
        assert "parsing three" in podreduce(f"logs {name} --failed").stdout
        assert "'THREE'" in podreduce(f"debug {name}", input="p line.upper()\n").stdout

        assert "Skipped n, line 2" in podreduce(f"resume {name} --skip-bad-records 1 --wait").stderr
        assert "Attached" in podreduce(submit, cwd=here).stderr
        assert Path(here, "out/part-00000").read_text() == "n\t5\n"


@pytest.mark.repeat_except(split_size="64Mi")
@pytest.mark.parametrize("split_size", ["1500k", "64Mi"])
def test_local_books_are_counted_and_leave_nothing_behind(cluster, split_size):
    name, books = unique("books"), shared_data("books")
    with tempfile.TemporaryDirectory() as here:
        words = f"submit -o out --name {name} --split-size {split_size} -i"
        podreduce(words, books, ROOT / "examples/wordcount.py", cwd=here)
        job = adopt(cluster, name)
        counts = podreduce("cat out", cwd=here).stdout.replace("\t", " ").encode()
    lines = sorted(counts.splitlines(keepends=True))
    assert hashlib.sha256(b"".join(lines)).hexdigest() == BOOKS_SHA256

    staged = job.spec["storage"]["staged"]
    assert open_store().stat(f"{staged}/output/_SUCCESS")
    job.delete()
    assert not list(open_store().list(staged))


def test_a_dry_run_can_be_applied_and_a_running_attempt_has_a_log(cluster):
    name = unique("dry")
    code = word_count()
    code["python"] = code["python"].replace("    hold()\n", "    print('held')\n    hold()\n")
    given = manifest(name, held="map-0", texts=["to be\n"], code=code, params={"y": "1e3"})
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        yaml.safe_dump(given, file)
        kubectl("apply", "-f", "-", input=podreduce("submit --dry-run", file.name).stdout)
        job = adopt(cluster, name)
        assert "Attached" in podreduce("submit", file.name).stderr

    job.running_pod("map-0")
    wait_for(lambda: "held" in podreduce(f"logs {name} --task map-0").stdout, "a log", PATIENCE)
    job.open_gate("map-0")
    podreduce(f"status {name} --watch")
    assert podreduce("cat", job.spec["output"]["path"]).stdout == "be\t1\nto\t1\n"


def test_a_large_object_passes_through_the_port_forward_both_ways(cluster):
    url, data = f"s3://podreduce/tests/{unique('large')}", random.Random(0).randbytes(20 << 20)
    with Cluster() as reached:
        store = reached.store_of("podreduce-storage")
        with store.create(url) as writer:
            writer.write(data)
        assert store.get(url) == data
        store.delete([url])
