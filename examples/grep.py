"""Distributed grep. With only a `map` there is no shuffle, and lines keep their order.

podreduce run examples/grep.py -i LICENSE -o matches --param pattern='[Pp]atent'
"""

import re

import podreduce as mr

PATTERN = re.compile(mr.params["pattern"])


def matching(path, line):
    if PATTERN.search(line):
        yield line, None


job = mr.Job(map=matching)
