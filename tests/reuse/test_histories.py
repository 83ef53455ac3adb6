"""Random histories of changes to a job and its input."""

import pytest
from msgspec.structs import replace

from podreduce.cache import folder as cache_folder
from podreduce.reuse import fingerprints, fitting, planning, reachable
from podreduce.reuse.digests import digest
from podreduce.tasks import sharding
from tests.reuse.histories import History


@pytest.mark.parametrize("seed", range(12))
def test_the_cache_changes_only_the_time(tmp_path, seed):
    History(seed, tmp_path).play(8)


def without(position):
    return lambda *values: digest(*values[:position], *values[position + 1 :])


def forgetting(function, name):
    return lambda *arguments: function(*arguments) | {name: ""}


def setting(name):
    return lambda history: history.settings.update({name: 0})


def without_skip_rows(value, **changes):
    return replace(value, **changes, **{"skip_rows": 0} if "path" in changes else {})


def spoil_a_counter(history):
    for path in history.folder.glob("cache/v1/results/*.json"):
        path.write_text(path.read_text().replace('"lines":', '"lines":1'))


# For each bug: the module, its name there, what stands in for it, and a change that shows it.
PLANTED = {
    "no ETag": (fitting, "digest", without(3), History.rewrite),
    "no reading options": (fitting, "replace", without_skip_rows, setting("skip_rows")),
    "no R": (
        planning,
        "digest",
        lambda *v: without(1)(*v) if len(v) == 4 else digest(*v),
        setting("reducers"),
    ),
    "no params": (
        sharding,
        "environment",
        forgetting(sharding.environment, "the params"),
        setting("param"),
    ),
    "no side files": (fingerprints, "file_digest", lambda path: "", setting("side")),
    "no helpers": (reachable.ParsedModule, "_mentions", lambda self, node: [], setting("helper")),
    "no checksum": (cache_folder, "crc32", lambda data: 0, spoil_a_counter),
}


@pytest.mark.parametrize(("owner", "name", "bug", "change"), PLANTED.values(), ids=PLANTED)
def test_a_history_catches_a_planted_bug(tmp_path, monkeypatch, owner, name, bug, change):
    def play(folder):
        history = History(0, folder)
        history.settings = dict.fromkeys(history.settings, 1)
        history.check(None)
        change(history)
        history.damaged = len(history.files)
        history.check(None)

    play(tmp_path / "sound")
    monkeypatch.setattr(owner, name, bug)
    with pytest.raises((AssertionError, IndexError)):
        play(tmp_path / "planted")
