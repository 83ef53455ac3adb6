from rules import fingerprint

import podreduce as mr


def document(path, row):
    if mark := fingerprint(row["text"]):
        yield mark, row


def first(mark, rows):
    yield None, next(rows)


job = mr.Job(map=document, reduce=first)
