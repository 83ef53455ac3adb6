"""The files that each word appears in.

podreduce run examples/inverted_index.py -i 'docs/*.md' --format whole -o index
"""

import re

import podreduce as mr


def words(path, text):
    for word in set(re.findall(r"\w+", text.lower())):
        yield word, path


def files(word, paths):
    yield word, sorted(set(paths))


job = mr.Job(map=words, reduce=files)
