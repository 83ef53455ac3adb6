from rules import revenue

import podreduce as mr


def order(path, row):
    yield row["country"], revenue(row["country"], row["quantity"], row["price"])


job = mr.Job(map=order, reduce=sum)
