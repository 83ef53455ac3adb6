"""What a map's result depends on besides its code and its input."""

import os
import platform
import sys
from collections.abc import Collection
from pathlib import Path

from podreduce.programs.sources import is_installed
from podreduce.reuse.digests import Fingerprint, digest, file_digest
from podreduce.spec.task_spec import TaskSpec

_OF_THE_POD = ("PODREDUCE_", "AWS_", "KUBERNETES_", "HOSTNAME")
_ALWAYS = ("TZ", "LANG", "LC_ALL", "LC_COLLATE", "LC_CTYPE")
_SYSTEM_PACKAGES = (Path("/var/lib/dpkg/status"), Path("/lib/apk/db/installed"))


def environment(spec: TaskSpec, words: Collection[str], own_folder: Path) -> Fingerprint:
    """`words` are those of the job's code. A variable counts if it is among them."""
    names = {*_ALWAYS, *(os.environ if spec.has_env_from else words), *spec.variables}
    variables = {
        f"the variable {name}": digest(os.environ[name].replace(str(own_folder), ""))
        for name in names & os.environ.keys()
        if spec.variables.get(name, not name.startswith(_OF_THE_POD))
    }
    return variables | {
        "the params": digest(sorted(spec.params.items())),
        "Python": digest(sys.version, platform.machine()),
        "the installed packages": digest(*map(file_digest, _package_lists(own_folder))),
    }


def _package_lists(own_folder: Path) -> list[Path]:
    """A package's RECORD has a hash of each of its files, so this sees behind an image's tag."""
    folders = [
        Path(each) for each in sys.path if each and not Path(each).is_relative_to(own_folder)
    ]
    patterns = ("*.dist-info/RECORD", "*.egg-info/PKG-INFO")
    lists = [path for folder in folders for each in patterns for path in sorted(folder.glob(each))]
    if not is_installed(__file__):
        lists += sorted(Path(__file__).parents[1].rglob("*.py"))
    return [*lists, *filter(Path.is_file, _SYSTEM_PACKAGES)]
