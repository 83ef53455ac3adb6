"""Flags and files become a spec, which `submit --dry-run` shows."""

import json
from pathlib import Path

import pytest
import yaml

PATHS = "-i s3://b/in -o s3://b/out"


@pytest.fixture
def manifest(podreduce):
    def dry_run(words, *more):
        status, out, err = podreduce(f"submit --dry-run {words}", *more)
        assert (status, err) == (0, "")
        return yaml.safe_load(out)

    return dry_run


def test_each_flag_sets_its_field(manifest):
    made = manifest(
        "wordcount.py --name n -n space -i s3a://b/1 --named-input users s3://b/2 -i s3://b/3 "
        "-o s3://b/out/ --format csv --encoding latin-1 --output-format jsonl --compression zstd "
        "--overwrite --param a=b=c --param empty= --file s3://b/side --requirement six "
        "--reducers 0 --parallelism 3 --split-size 1Mi --memory 1Gi --skip-bad-records 5 "
        "--max-attempts 2"
    )
    reading = {"format": "csv", "encoding": "latin-1"}
    task = {"resources": {"limits": {"memory": "1Gi"}}}
    assert made["metadata"] == {"name": "n", "namespace": "space"}
    assert made["spec"] == {
        "code": {
            "python": Path("wordcount.py").read_text(),
            "requirements": ["six"],
            "files": ["s3://b/side"],
        },
        "inputs": [
            {"path": "s3://b/1", **reading},
            {"path": "s3://b/2", "name": "users", **reading},
            {"path": "s3://b/3", **reading},
        ],
        "output": {
            "path": "s3://b/out",
            "format": "jsonl",
            "compression": "zstd",
            "overwrite": True,
        },
        "params": {"a": "b=c", "empty": ""},
        "reducers": 0,
        "splitSize": "1Mi",
        "parallelism": 3,
        "map": task,
        "reduce": task,
        "maxAttempts": 2,
        "skipBadRecords": 5,
    }


def test_streaming_flags(manifest):
    code = manifest(f"{PATHS} -D a.b=1 -Dc=2 --mapper cat --reducer", "uniq -c")["spec"]["code"]
    options = {"a.b": "1", "c": "2"}
    assert code == {"streaming": {"mapper": "cat", "reducer": "uniq -c", "options": options}}


def test_flags_win_over_the_spec_file_and_that_over_the_manifest(manifest):
    Path("more.yaml").write_text("reducers: 7\nparallelism: 7\nparams: {a: file, b: file}")
    made = manifest(
        "wordcount-job.yaml --spec more.yaml --parallelism 9 --param b=flag -o s3://b/o"
    )
    spec = made["spec"]
    assert made["metadata"] == {"name": "wordcount"}
    assert (spec["reducers"], spec["parallelism"], len(spec["inputs"])) == (7, 9, 2)
    assert spec["params"] == {"a": "file", "b": "flag"}
    assert spec["output"] == {"path": "s3://b/o", "overwrite": True}


def test_a_job_file_replaces_the_spec_files_code_but_not_what_is_beside_it(manifest):
    Path("more.yaml").write_text("code: {module: a.b, requirements: [six]}")
    code = manifest(f"wordcount.py {PATHS} --spec more.yaml --requirement idna")["spec"]["code"]
    assert code == {"python": Path("wordcount.py").read_text(), "requirements": ["six", "idna"]}


def test_an_empty_field_is_kept(manifest):
    Path("more.yaml").write_text("code: {streaming: {}}\nstorage: {secretName: ''}")
    spec = manifest(f"{PATHS} --spec more.yaml")["spec"]
    assert (spec["code"], spec["storage"]) == ({"streaming": {}}, {"secretName": ""})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_manifest_as_people_save_it(manifest, encoding):
    text = "---\nkind: ConfigMap\n---\n" + Path("wordcount-job.yaml").read_text() + "---\n"
    Path("saved.YML").write_text(text, encoding=encoding, newline="\r\n")
    assert manifest("saved.YML") == manifest("wordcount-job.yaml")


@pytest.mark.parametrize(
    "text", ["y", "No", "1e3", "0o7", "a: b", "é\x1b[2J\n\tx \n", "$(HOME)\r\n"]
)
def test_text_stays_text_in_the_manifest(podreduce, text):
    words = (f"submit --dry-run wordcount.py {PATHS} --param", f"key={text}")
    printed = podreduce(*words).out
    assert yaml.safe_load(printed)["spec"]["params"] == {"key": text}
    assert f"key: {text}\n" not in printed
    assert json.loads(podreduce(*words, "--json").out)["spec"]["params"] == {"key": text}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (PATHS, "Name a job"),
        ("wordcount.py -o s3://b/out", "give -i PATH"),
        ("wordcount.py -i s3://b/in", "give -o PATH"),
        (f"wordcount.py {PATHS} --mapper cat", "not both"),
        ("--mapper cat -i a.txt b.txt -o out", "quote a glob"),
        ("wordcount.py -i s3://b/in -o -", "-o takes a folder"),
        (f"wordcount.py {PATHS} --param a", "--param takes KEY=VALUE"),
        (f"wordcount.py {PATHS} --named-input a", "takes a name and a path"),
        (f"wordcount.py --named-input a {PATHS}", "takes a name and a path"),
        ("wordcount.py -i a.txt b.txt -o out", "quote a glob"),
        (f"wordcount.py {PATHS} --name Words", "cannot name a job"),
        (f"wordcount.py {PATHS} --spec absent.yaml", "Cannot read absent.yaml"),
        ("wordcount.py -i in.txt -o s3://b/out", "in.txt is on this machine"),
        ("wordcount.py -i s3://b/in -o out", "out is on this machine"),
    ],
)
def test_a_wrong_call(podreduce, words, cause):
    status, out, err = podreduce(f"submit --dry-run {words}")
    assert (status, out) == (2, "")
    assert cause in err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("reducers: [", "is not valid YAML"),
        ("- a list", "must hold one MapReduceJob"),
        ("kind: Job", "must hold one MapReduceJob"),
        ("kind: MapReduceJob\napiVersion: v9", "has apiVersion v9"),
        ("kind: MapReduceJob\nspec: {}\nreducers: 2", "has reducers beside spec"),
        ("kind: MapReduceJob\nspec: 3", "must each hold fields"),
        ("kind: MapReduceJob\nmetadata: {annotations: 3}", "metadata.annotations"),
        ("kind: MapReduceJob\nmetadata: {labels: {day: 2030-01-01}}", "metadata.labels"),
        ("reducer: 2", "spec.reducer: no such field"),
        ("code: 3", "spec.code"),
        ("params: {n: 3}", "spec.params.n"),
    ],
)
def test_a_wrong_file(podreduce, text, cause):
    Path("wrong.yaml").write_text(text)
    status, _, err = podreduce(f"submit --dry-run wordcount.py {PATHS} --spec wrong.yaml")
    [line] = err.splitlines()
    assert status == 2 and cause in line


def test_the_pod_flags_add_to_what_a_spec_file_has(manifest):
    own = {"env": [{"name": "A", "value": "file"}, {"name": "B", "value": "file"}]}
    Path("spec.yaml").write_text(json.dumps({"pod": own}))
    flags = "--spec spec.yaml --env A=$(B)=x --secret one --secret two --image i:1 --gpus 2"
    spec = manifest(f"wordcount.py {PATHS} {flags} --memory 8Gi --timeout 1h30m")["spec"]
    assert spec["pod"] == {
        "env": [{"name": "A", "value": "$$(B)=x"}, {"name": "B", "value": "file"}],
        "envFrom": [{"secretRef": {"name": "one"}}, {"secretRef": {"name": "two"}}],
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
    }
    assert spec["map"]["resources"]["limits"] == {"nvidia.com/gpu": 2, "memory": "8Gi"}
    assert (spec["image"], spec["activeDeadlineSeconds"]) == ("i:1", 5400)


@pytest.mark.parametrize("flag", ["--timeout 1h30", "--timeout soon", "--env A", "--gpus -1"])
def test_a_wrong_pod_flag_is_named(podreduce, flag):
    status, _, err = podreduce(f"submit --dry-run wordcount.py {PATHS} {flag}")
    assert status == 2 and flag.split()[0].strip("-") in err


def test_env_is_there_as_python_starts_and_variables_may_refer_to_it(podreduce):
    Path("job.py").write_text(
        "import os, time, podreduce as mr\n"
        "job = mr.Job(map=lambda *_: [(time.localtime(0).tm_hour, os.environ['LOG'])])"
    )
    Path("pod.yaml").write_text(
        "pod: {env: [{name: BASE, value: spec}, {name: LOG, value: '$(BASE)/$(NO)/$$(BASE)'}]}"
    )
    ran = podreduce("run job.py -i in.txt --limit 1 --spec pod.yaml --env TZ=JST-9 --env BASE=flag")
    assert ran.out == "9\tflag/$(NO)/$(BASE)\n", ran.err


def test_debug_replays_with_the_variables_of_the_run(podreduce, monkeypatch):
    monkeypatch.setenv("MODE", "new")  # so that it is put back
    monkeypatch.setattr("pdb.post_mortem", lambda trace: None)
    Path("job.py").write_text(
        "import os, podreduce as mr\n"
        "job = mr.Job(map=lambda *_: [(1, {'new': 1}[os.environ['MODE']])])"
    )
    assert podreduce("run job.py -i in.txt -o out --env MODE=old --max-attempts 1").status == 1
    assert "KeyError: 'old'" in podreduce("debug ./out").err


def test_env_reaches_the_tasks_of_a_local_run_as_it_was_typed(podreduce):
    Path("job.py").write_text(
        "import os, podreduce as mr\njob = mr.Job(map=lambda *_: [(1, os.environ['PRICE'])])"
    )
    ran = podreduce("run job.py -i in.txt --limit 1 --env PRICE=$$5$(A) --secret unused --gpus 1")
    assert ran.out == "1\t$$5$(A)\n", ran.err
