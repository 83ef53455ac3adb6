"""Telling the files that a package has installed from those that were added or edited since.

The first count by the hash in their package's RECORD, so that installing it again changes nothing.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

_SITE = re.compile(r"(.*?/(?:site|dist)-packages)(?:/(.*))?", re.DOTALL)


def within_site_packages(path: str) -> tuple[str, str] | None:
    """The folder of packages that holds the path, and its name in there."""
    found = _SITE.fullmatch(path) if "-packages" in path else None
    return (found[1], found[2] or "") if found else None


class InstalledFiles:
    """Reads the RECORDs of a folder of packages when it is first asked about a file in there."""

    def __init__(self) -> None:
        self._records = cache(lambda site: list(_records_in(site)))
        self._listed = cache(self._listed_below)

    def hash_of(self, path: str, size: int, modified: int) -> str | None:
        """None if no package lists the file, or if it has changed since it was installed."""
        if not (place := within_site_packages(path)):
            return None
        site, name = place
        listed, installed = self._listed(site, name.partition("/")[0]).get(name, ("", 0))
        # An installer writes the RECORD last.
        return listed if listed.endswith(f",{size}") and modified <= installed else None

    def _listed_below(self, site: str, top: str) -> dict[str, tuple[str, int]]:
        return {
            name: (listed, installed)
            for text, installed in self._records(site)
            if f"\n{top}/" in text or f"\n{top}," in text
            for name, _, listed in (line.partition(",") for line in text.splitlines())
            if not listed.startswith(",")
        }


def _records_in(site: str) -> Iterator[tuple[str, int]]:
    names = []
    with suppress(OSError):
        names = [name for name in os.listdir(site) if name.endswith(".dist-info")]
    for name in names:
        with suppress(OSError), open(f"{site}/{name}/RECORD", "rb") as file:
            yield f"\n{os.fsdecode(file.read())}", os.fstat(file.fileno()).st_mtime_ns
