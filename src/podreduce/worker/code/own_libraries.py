"""The libraries that podreduce itself uses in a task, which it shares with the job's code.

The job's packages come first on the import path. So a library that we import later must stay within
our own requirements, and one that we have imported already cannot change its version at all.
"""

import re
import sys
from importlib import metadata
from pathlib import Path

# By the name of their module.
LIBRARIES = {
    **{name: name for name in ("botocore", "cloudpickle", "isal", "lz4", "minio", "msgspec")},
    **{name: name for name in ("pyarrow", "urllib3", "zstandard")},
}
# Two versions of these can be in one process, so the job gets its own.
REPLACEABLE = ("certifi", "packaging", "typing_extensions")


def constraints() -> dict[str, str]:
    """For pip, by package."""
    plain = (re.match(r"[\w.-]+[^;]*$", line) for line in metadata.requires("podreduce") or ())
    ranges = {re.split("[<>=]", line[0])[0]: line[0] for line in plain if line}
    return {
        package: f"{package}=={metadata.version(package)}"
        if module in sys.modules
        else ranges[package]
        for module, package in LIBRARIES.items()
        if module in sys.modules or package in ranges
    }


def give_way_to(packages: Path) -> None:
    """The next import of a replaceable library finds the one in that folder."""
    for library in REPLACEABLE:
        if (packages / library).is_dir() or (packages / f"{library}.py").is_file():
            for name in [each for each in sys.modules if each.partition(".")[0] == library]:
                del sys.modules[name]
