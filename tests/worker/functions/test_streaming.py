import pytest

from podreduce.spec.job import parse_spec
from tests.support.inline import InlineJob
from tests.support.scheduling import spec_with

SUM = "awk -F'\t' '$1 != k && NR > 1 {print k FS n; n = 0} {k = $1; n += $2} END {print k FS n}'"
ONES = "awk '{for (i = 1; i <= NF; i++) print $i \"\t1\"}'"


@pytest.fixture
def stream(tmp_path):
    def run(*inputs, files=(), reducers=None, **streaming):
        fields = {
            "code": {"streaming": streaming, "files": list(map(str, files))},
            "inputs": [{"text": i} if isinstance(i, str) else {"path": str(i)} for i in inputs],
            "output": {"path": str(tmp_path / "out")},
            "reducers": reducers,
            "maxAttempts": 1,
        }
        return InlineJob(parse_spec(fields)).run()

    return run


def test_word_count_with_a_combiner(stream):
    job = stream("b a b", "c b", mapper=ONES, combiner=SUM, reducer=SUM)
    assert job.lines() == ["a\t1", "b\t3", "c\t1"]
    counters = job.result().counters
    assert (counters["map.input_records"], counters["reduce.input_records"]) == (2, 4)


def test_without_programs_lines_are_sorted_as_they_are(stream, tmp_path):
    (tmp_path / "in.csv").write_bytes(b"\xef\xbb\xbfb\tx\r\n\xff\na\t\nB\n")
    assert stream(tmp_path / "in.csv").parts() == [b"B\na\t\nb\tx\n\xff\n"]


def test_a_reducer_gets_the_tab_of_an_empty_value(stream):
    assert stream("b\na\t1", reducer="cat").parts() == [b"a\t1\nb\t\n"]


@pytest.mark.parametrize("how", [{"reducers": 0}, {"reducer": "NONE"}])
def test_map_only(stream, how):
    assert stream("b\na", mapper="tr a-z A-Z", **how).parts() == [b"B\nA\n"]


def test_no_shell_reads_the_command(stream, monkeypatch):
    monkeypatch.setenv("HOME", "nowhere")  # or the task would fingerprint all of the real one
    job = stream("x", mapper=r"echo $HOME 'a  b' \; #c", reducers=0)
    assert job.lines() == [r"$HOME a  b \; #c"]


def test_a_shipped_script_sees_each_file_and_the_settings(stream, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        (tmp_path / "in" / name).write_text("x\n")
    script = tmp_path / "show.sh"
    script.write_text('#!/bin/sh\necho "${map_input_file##*/} $my_name $mapreduce_task_ismap"\n')
    options = {"my.name": "$(x)"}
    job = stream(tmp_path / "in", mapper="show.sh", files=[script], options=options, reducers=0)
    assert job.parts() == [b"a $(x) true\nb $(x) true\n"]


def test_counters_and_malformed_reports(stream, capsys):
    reports = "reporter:counter:g,n,2 reporter:counter:oops reporter:counter:g,n,3"
    job = stream("x", mapper=f"sh -c 'printf \"%s\\n\" {reports} >&2'")
    assert job.result().counters["g.n"] == 5
    assert "Warning" in capsys.readouterr().out


def test_no_deadlock_on_large_input_output_and_errors(stream, tmp_path):
    (tmp_path / "in").write_text(("x" * 999 + "\n") * 900)
    noisy = "sh -c 'head -c 300000 /dev/zero >&2; tee /dev/stderr'"
    job = stream(tmp_path / "in", mapper=noisy, reducer=noisy)
    assert job.lines() == ["x" * 999 + "\t"] * 900


def test_programs_may_stop_reading(stream, tmp_path):
    (tmp_path / "in").write_text("x\t1\n" * 200_000)
    assert stream(tmp_path / "in", mapper="head -50000", reducer="head -1").lines() == ["x\t1"]


FAILING = "sh -c 'cat; echo bad input >&2; exit 3'"


def test_a_failure_shows_the_status_and_the_errors(stream):
    assert "exited with status 3: bad input" in stream("x", mapper=FAILING).status.message


def test_a_status_may_be_ignored(stream):
    options = {"stream.non.zero.exit.is.failure": "false"}
    assert stream("x", mapper=FAILING, options=options).lines() == ["x"]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("-k2,2nr", "a.10 b.9 ab.9 c.x d"),
        ("-k2,2n -k1,1r", "d c.x b.9 ab.9 a.10"),
        ("-k 2", "d a.10 b.9 ab.9 c.x"),
        ("-r -k1,1", "d c.x b.9 ab.9 a.10"),
        ("-k2.1,2.1n -k1.2,1", "d c.x a.10 b.9 ab.9"),
    ],
)
def test_comparator_options(stream, order, expected):
    options = {
        "mapreduce.map.output.key.field.separator": ".",
        "mapreduce.partition.keycomparator.options": order,
    }
    assert stream("b.9\nd\nab.9\na.10\nc.x", options=options).lines() == expected.split()


def test_partitioning_on_the_first_fields_of_a_longer_key(stream):
    options = {
        "stream.map.output.field.separator": ".",
        "stream.num.map.output.key.fields": "2",
        "map.output.key.field.separator": ".",
        "mapreduce.partition.keypartitioner.options": "-k1,1",
        "mapreduce.job.reduces": "3",
    }
    text = "\n".join(f"{first}.{second}.v" for second in "321" for first in "abcdef")
    parts = stream(text, options=options).parts()
    assert (len(parts), sum(map(bool, parts)) > 1) == (3, True)
    for first in "abcdef":
        assert any(f"{first}.1\tv\n{first}.2\tv\n{first}.3\tv\n".encode() in p for p in parts)


@pytest.mark.parametrize(
    ("streaming", "message"),
    [
        ({"mapper": "no-such-program"}, "--file"),
        ({"mapper": "cat 'x"}, "No closing quotation"),
        ({"options": {"mapreduce.job.partitioner.class": "my.Own"}}, "partitioner.class"),
        ({"options": {"textinputformat.record.delimiter": ";"}}, "record.delimiter"),
        ({"options": {"mapreduce.partition.keycomparator.options": "-f"}}, "not '-f'"),
    ],
)
def test_the_plan_refuses(stream, streaming, message):
    job = stream("x", **streaming)
    assert job.ran == ["plan"]
    assert message in job.status.message


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_a_script_saved_on_windows_runs(stream, tmp_path, start):
    (tmp_path / "up.sh").write_bytes(start + b"#!/usr/bin/env sh\r\ntr a-z A-Z | cat\r\n")
    assert stream("a", mapper="up.sh", files=[tmp_path / "up.sh"]).parts() == [b"A\n"]


@pytest.mark.parametrize(("mapper", "advice"), [("cat | sort", "sh -c"), ("cat list", "--file")])
def test_a_common_slip_gets_advice(stream, monkeypatch, mapper, advice):
    monkeypatch.setenv("LC_ALL", "C")
    assert advice in stream("a", mapper=mapper).status.message


def test_hadoops_own_aggregate_is_refused_as_that(tmp_path):
    spec = spec_with(code={"streaming": {"reducer": "aggregate"}}, output={"path": f"{tmp_path}/o"})
    assert "built into Hadoop" in InlineJob(spec).run().status.message
