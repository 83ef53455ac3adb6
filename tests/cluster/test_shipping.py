"""Code from a notebook, a package and a project reaches pods, which have no package index."""

import json
import tempfile
from pathlib import Path

import pytest
from jupyter_client.manager import run_kernel

from tests.cluster.jobs import PATIENCE, unique
from tests.cluster.test_command import adopt, podreduce
from tests.support.wheels import write_project, write_wheel

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]

CELLS = [
    "import podreduce as mr\nfactor = 2",
    "def scaled(paths, lines):\n    return [('total', factor * int(line)) for line in lines]",
    "factor = 10",
    "job = mr.Job(map=mr.batched(scaled, 2), reduce=sum)",
    "out = 's3://podreduce/tests/{name}/out'",
    "result = job.submit('in', out, name={name!r}, output_format='pairs').wait({timeout})",
    "assert list(result.pairs()) == list(mr.read_pairs(out)) == [('total', 60)]",
]
PACKAGE = {
    "acme/__init__.py": "",
    "acme/data/stopwords.txt": "the",
    "acme/jobs/__init__.py": "",
    "acme/jobs/wc.py": """
from importlib.resources import files
import podreduce as mr
from tool import split
from .. import __name__ as package

STOPWORDS = files(package).joinpath("data/stopwords.txt").read_text().split()

def words(path, line):
    return [(word, 1) for word in split(line) if word not in STOPWORDS]

counting = mr.Job(map=words, reduce=sum)
""",
}
SCRIPT = """# /// script
# dependencies = ["podreduce", "tool"]
# ///
import os, podreduce as mr, tool
job = mr.Job(map=lambda path, line: [(tool.N, os.path.getsize("model"))])
"""


@pytest.mark.repeat
def test_a_function_from_a_jupyter_kernel(cluster):
    name = unique("notebook")
    with tempfile.TemporaryDirectory() as here, run_kernel(cwd=here) as kernel:
        Path(here, "in").write_text("1\n2\n3\n")
        for cell in CELLS:
            code = cell.format(name=name, timeout=PATIENCE)
            reply = kernel.execute(code, reply=True, timeout=PATIENCE)["content"]
            assert reply["status"] == "ok", json.dumps(reply)
        adopt(cluster, name)


def test_a_package_with_data_files_and_a_local_project(cluster):
    name = unique("package")
    with tempfile.TemporaryDirectory() as here:
        for file, text in {**PACKAGE, "in": "the cat the hat cat", "list": "in\nin"}.items():
            Path(here, file).parent.mkdir(parents=True, exist_ok=True)
            Path(here, file).write_text(text)
        write_project(Path(here, "project"), "tool", "split = str.split")
        options = f"--inputs-from list -o out --requirement ./project --name {name}"
        podreduce(f"submit acme.jobs.wc:counting {options}", cwd=here)
        adopt(cluster, name)
        assert Path(here, "out/part-00000").read_text() == "cat\t4\nhat\t2\n"


@pytest.mark.repeat
def test_a_script_block_and_a_model_are_installed_and_uploaded_once(cluster):
    folder = f"s3://podreduce/tests/{unique('kept')}"
    with tempfile.TemporaryDirectory() as here:
        write_wheel(Path(here, "wheels"), "tool", "from base import N", needs=["base"])
        write_wheel(Path(here, "wheels"), "base", "N = 7")
        Path(here, "model").write_text("m" * 10_000_000)
        Path(here, "job.py").write_text(SCRIPT)
        podreduce(f"put job.py {folder}/in/", cwd=here)
        for is_first in (True, False):
            name = unique("kept")
            flags = f"--limit 1 --file model --find-links wheels --name {name} --wait"
            said = podreduce(f"submit job.py -i {folder}/in -o {folder}/{name} {flags}", cwd=here)
            adopt(cluster, name)
            assert ("10 MB" in said.stderr.partition("\n")[0]) == is_first
            assert ("by an earlier job" in podreduce(f"logs {name} --task plan").stdout) != is_first
            assert podreduce(f"cat {name}").stdout == "7\t10000000\n"
    podreduce(f"rm -r --yes {folder}/in")
    podreduce(f"ls {folder}/in", status=2)
