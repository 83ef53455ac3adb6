import re
import subprocess
import sys

from podreduce.dashboard.local_runs import LocalRuns
from podreduce.dashboard.site import open_site
from tests.support.dashboard import log_link, page, serving

JOB = """
import os
import podreduce as mr

def words(path, line):
    if not os.path.exists(mr.params["marker"]):
        os.mkdir(mr.params["marker"])
        print("about to fail")
        raise KeyError("only once")
    return ((word, 1) for word in line.split())

job = mr.Job(map=words, reduce=sum)
"""


def test_a_run_with_a_retry(tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "in.txt").write_text("to be or not to be\n")
    options = f"-i in.txt -o out --reducers 2 --param marker={tmp_path}/marker"
    podreduce = [sys.executable, "-c", "from podreduce.cli import main; main()"]
    subprocess.run([*podreduce, "run", "job.py", *options.split()], check=True)

    maps = [a for a in LocalRuns(str(tmp_path)).job("out").attempts if a.kind == "map"]
    assert [(a.outcome, a.retry) for a in maps] == [("failed", False), ("succeeded", True)]
    with serving(open_site("out", None, None)) as url:
        overview = page(url)
        assert "about to fail" in page(url + log_link(overview))
    assert "Input <small>19 B" in overview
    assert re.search(r"Shuffle <small>[1-9]", overview)
    assert f"Output <small>{len('be 2 not 1 or 1 to 2 ')} B" in overview
    assert "Records by reducer" in overview
