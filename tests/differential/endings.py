"""The last step of a drawn graph, for each output format, and other programs' readers of it."""

import csv
import json
import tarfile
from pathlib import Path

import podreduce as mr

# What follows `job.numbered()`.
STEPS = {
    "tar": "then(lambda n, pair: [(f'{n:06}', {'__key__': 'x', 'json': repr(list(pair))})])",
    "files": "then(lambda n, pair: [(f'{n % 3}/{n:06}', repr(list(pair)))])",
    "csv": """then(lambda n, pair: [(pair[0], {"v": pair[1], "no": None, "s": "',"[: n % 3]})])""",
    "write": "then(write=lambda pairs, f: f.writelines(b'[%d,%d]\\n' % p for _, p in pairs))",
}


def source_of(ending):
    return f"job = job.numbered().{STEPS[ending]}\n" if ending in STEPS else ""


def pairs_in(ending, result):
    return [tuple(pair) for part in _in_order(ending, result) for pair in _read(ending, Path(part))]


def _in_order(ending, result):
    return sorted(result.parts, key=lambda p: Path(p).name) if ending == "files" else result.parts


def _read(ending, part):
    if ending == "tar":
        with tarfile.open(part) as archive:
            return [json.load(archive.extractfile(member)) for member in archive]
    if ending == "csv":
        text = part.read_text()
        assert '""' not in text
        return [(int(row["key"]), int(row["v"])) for row in csv.DictReader(text.splitlines())]
    if ending == "pairs":
        return mr.read_pairs(part)
    return map(json.loads, part.read_text().splitlines())
