"""What users stored with 0.2.0 opens, and its unfinished runs end with the right output."""

import pytest

from tests.released.copying import copy_release


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    copy_release("d2f6385", tmp_path)
    (tmp_path / "done/history.json").rename(tmp_path / "done/.podreduce-history")
    monkeypatch.chdir(tmp_path)


def test_an_output_and_its_history_open(podreduce):
    assert podreduce("cat done").out == "-99\t[true,[1]]\n-98\t[true,[1]]\n-97\t[true,[1]]\n"
    assert "in.txt, line 3: 'a x': ValueError" in podreduce("status ./done").out
    assert "Skipped" in podreduce("logs ./done").out


def test_the_output_can_be_replaced_with_its_history(podreduce, tmp_path, monkeypatch):
    monkeypatch.setenv("MENDED", "1")
    assert podreduce("run job.py -i in.txt -o done --overwrite --skip-bad-records 1").status == 0
    assert {path.name for path in tmp_path.glob("done/*")} == {"_SUCCESS", "part-00000"}


@pytest.mark.parametrize("output", ["failed", "pickled"])
def test_a_failed_run_keeps_none_of_its_wrong_sums(podreduce, monkeypatch, output):
    monkeypatch.setenv("MENDED", "1")
    assert podreduce(f"resume ./{output}").status == 0
    assert podreduce(f"cat {output}").out == "-99\t[2,[1]]\n-98\t[2,[1]]\n-97\t[2,[1]]\n"
