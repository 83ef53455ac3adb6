"""Requirements: those on this machine, in files and in script blocks, and keeping them."""

import subprocess
import sys
from pathlib import Path

import pytest

from podreduce.errors import JobError
from podreduce.job.packaging.requirements import further_lines
from podreduce.job.packaging.script_block import missing_dependencies
from podreduce.spec.entry_point import EntryPoint
from podreduce.worker.code.own_libraries import LIBRARIES, REPLACEABLE
from tests.support.wheels import wheel_of, write_project, write_wheel

JOB = "import podreduce as mr, tool\njob = mr.Job(map=lambda path, line: [(line, tool.N)])"


@pytest.fixture(autouse=True)
def with_no_package_index(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("job.py").write_text(JOB)
    Path("in").write_text("a")


@pytest.mark.parametrize("requirement", ["./project", "tool-1.0-py3-none-any.whl"])
def test_a_local_project_or_wheel_is_installed(podreduce, requirement):
    write_project(Path("project"), "tool", "N = 7")
    name, wheel = wheel_of("tool", "N = 7")
    Path(name).write_bytes(wheel)
    ran = podreduce(f"run job.py -i in --limit 1 --requirement {requirement}")
    assert ran.out == "a\t7\n", ran.err


@pytest.mark.parametrize(
    ("requirement", "error"),
    [("./gone.whl", "./gone.whl does not exist"), (".", "could not build .")],
)
def test_one_that_cannot_be_had_is_named(podreduce, requirement, error):
    assert error in podreduce(f"run job.py -i in -o out --requirement {requirement}").err


def block(*lines):
    return "\n".join(["# /// script", *(f"# {line}".strip() for line in lines), "# ///", ""])


def test_a_script_block_is_met_from_a_folder_of_wheels_with_its_dependencies(podreduce):
    write_wheel(Path("my wheels"), "tool", "from base import N", needs=["base", "pyarrow"])
    write_wheel(Path("my wheels"), "base", "N = 7")
    Path("job.py").write_text(block('dependencies = ["tool", "podreduce"]') + JOB)
    ran = podreduce("run job.py -i in --limit 1 --find-links", "my wheels")
    assert ran.out == "a\t7\n", ran.err


def test_the_same_requirements_are_installed_once_and_changed_ones_again(podreduce):
    def run(n):
        ran = podreduce("run job.py -i in -o out --overwrite --requirements r.txt")
        assert podreduce("cat out").out == f"a\t{n}\n", ran.err
        return "installed by an earlier job" in podreduce("logs out --task plan").out

    Path("r.txt").write_text("-f wheels\ntool==1.0\npodreduce==0.2.0\n")
    write_wheel(Path("wheels"), "tool", "N = 7")
    assert [run(7), run(7)] == [False, True]
    (kept,) = Path("cache/podreduce/packages").iterdir()
    kept.write_bytes(b"damaged")
    assert not run(7)
    write_wheel(Path("wheels"), "tool", "N = 8")
    assert not run(8)


def test_a_loose_requirement_gets_the_newest_version_though_an_older_one_is_kept(
    podreduce, monkeypatch
):
    monkeypatch.setenv("PIP_FIND_LINKS", str(Path("index").absolute()))
    for version in "12":
        write_wheel(Path("index"), "tool", f"N = {version}", version)
        assert podreduce("run job.py -i in --limit 1 --requirement tool").out == f"a\t{version}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_requirements_file_as_people_save_it(encoding):
    Path("needs").mkdir()
    text = "# ours\r\nlxml>=5  # why\r\n\r\n-r base.txt\r\n-c pins.txt\r\nx==1 \\\r\n --hash=a:b"
    Path("needs/all.txt").write_bytes(text.encode(encoding))
    Path("needs/base.txt").write_text("six\n--index-url https://${USER}:${KEY}@mirror/simple")
    assert further_lines("needs/all.txt", None) == [
        "lxml>=5",
        "six",
        "--index-url https://${USER}:${KEY}@mirror/simple",
        f"--constraint {Path('needs/pins.txt').absolute()}",
        "x==1   --hash=a:b",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("-r r.txt", "includes itself"),
        ("-r gone.txt", "Cannot read the requirements file gone.txt"),
        ("-i https://me:S3CR3T@mirror/simple", "has a password"),
    ],
)
def test_a_wrong_requirements_file_is_named(text, cause):
    Path("r.txt").write_text(text)
    with pytest.raises(JobError, match=cause) as refusal:
        further_lines("r.txt", None)
    assert "S3CR3T" not in str(refusal.value)


def missing_in(source):
    Path("job.py").write_bytes(source.encode())
    return missing_dependencies(EntryPoint(file="job.py"), Path())


def test_a_script_block_asks_only_for_what_this_python_lacks():
    listed = ["pytest", "pytest<1", "absent", "other; python_version<'3'", "pyarrow @ https://x/y"]
    source = block('requires-python = ">=3"', "", f"dependencies = {listed!r}")
    for saved in (source, "\ufeff" + source.replace("\n", "\r\n")):
        assert missing_in(saved) == ["pytest<1", "absent", "pyarrow @ https://x/y"]


@pytest.mark.parametrize(
    "source",
    [
        block("dependencies = ["),
        block('dependencies = "six"'),
        block('dependencies = ["six >"]'),
        block() + "\n" + block(),
        '# /// script\n# dependencies = ["six"]\n',
    ],
)
def test_a_wrong_script_block_is_named(source):
    with pytest.raises(JobError, match=r"The script block of job\.py is wrong"):
        missing_in(source)


@pytest.mark.parametrize("way", ["--requirement {wheel}", "--requirements r.txt", ""])
def test_a_rebuilt_wheel_meets_a_script_block_and_is_never_stale(podreduce, monkeypatch, way):
    wheel = Path("wheels", wheel_of("tool", "")[0]).absolute()
    Path("r.txt").write_text(f"tool @ {wheel.as_uri()}")
    Path("job.py").write_text(block('dependencies = ["tool"]') + JOB)
    monkeypatch.setenv("PIP_FIND_LINKS", "" if way else str(wheel.parent))
    for n in "78":
        write_wheel(wheel.parent, "tool", f"N = {n}")
        ran = podreduce(f"run job.py -i in -o out --overwrite --cache c {way.format(wheel=wheel)}")
        assert podreduce("cat out").out == f"a\t{n}\n", ran.err


@pytest.mark.parametrize("through", ["itself", "a dependency"])
@pytest.mark.parametrize(("library", "version"), [("pyarrow", "22.0"), ("msgspec", "99.0")])
def test_a_conflict_with_our_own_libraries_is_refused_by_name(podreduce, library, version, through):
    write_wheel(Path("wheels"), library, "", version)
    write_wheel(Path("wheels"), "tool", "N = 7", needs=[pin := f"{library}=={version}"])
    wanted = pin if through == "itself" else "tool"
    ran = podreduce(f"run job.py -i in -o out --find-links wheels --requirement {wanted}")
    assert f"conflict with podreduce, which needs {library}" in ran.err


def test_a_library_that_can_be_replaced_is_the_jobs_own(podreduce):
    write_wheel(Path("wheels"), "packaging", "N = 7", "0.1")
    Path("job.py").write_text(JOB.replace("tool\n", "packaging as tool\n"))
    ran = podreduce("run job.py -i in --limit 1 --find-links wheels --requirement packaging==0.1")
    assert ran.out == "a\t7\n", ran.err


def test_every_library_that_a_task_imports_is_known():
    modules = [f"worker.tasks.{kind}" for kind in ("plan", "map", "reduce")]
    modules += ["storage.s3.store", "worker.code.packages"]
    program = f"""
import sys
before = set(sys.modules)
import {", ".join(f"podreduce.{name}" for name in modules)}
new = (m for name, m in sys.modules.items() if name not in before and "." not in name)
print(*(m.__name__ for m in new if "site-packages" in str(getattr(m, "__file__", ""))))
"""
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert set(imported) <= {*LIBRARIES, *REPLACEABLE}


def test_a_requirements_pth_file_is_followed(podreduce):
    files = [("sdk.pth", "inner"), ("inner/tool.py", "N = 7")]
    write_wheel(Path("wheels"), "sdk", "", files=files)
    ran = podreduce("run job.py -i in --limit 1 --requirement wheels/sdk-1.0-py3-none-any.whl")
    assert ran.out == "a\t7\n", ran.err
