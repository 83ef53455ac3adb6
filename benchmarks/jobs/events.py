from rules import engagement

import podreduce as mr


def event(path, row):
    yield row["device"], engagement(row["device"], row["url"], row["milliseconds"])


job = mr.Job(map=event, reduce=sum)
