"""Each word's share of all words, beside how many lines it begins: a diamond with a side input.

podreduce run examples/shares.py -i 'docs/*.md' -o shares --named-output total total
"""

import podreduce as mr


def words(path, line):
    for position, word in enumerate(line.lower().split()):
        yield word, position


def share(word, count):
    yield word, {"share": round(count / mr.side["total"]["words"], 6)}


def begun(word, position):
    if position == 0:
        yield word, {"begins": 1}


def merged(word, facts):
    row = {"share": 0, "begins": 0}
    for fact in facts:
        row |= {name: row[name] + value for name, value in fact.items()}
    yield word, row


found = mr.Job(map=words, name="words")
counts = found.then(map=lambda word, _: [(word, 1)], reduce=sum, name="counts")
total = counts.then(map=lambda _, count: [("words", count)], reduce=sum, name="total")
shares = counts.then(map=share, side={"total": total}, name="shares")
job = mr.Job(map={shares: None, found: begun}, reduce=merged, name="rows").also(total=total)
