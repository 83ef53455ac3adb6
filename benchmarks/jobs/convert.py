from rules import domain

import podreduce as mr


def user(path, row):
    row["domain"] = domain(row["email"])
    yield None, row


job = mr.Job(map=user)
