import podreduce as mr


def click(path, line):
    user, time, page = line.split("\t")
    yield user, (int(time), page)


def summary(user, clicks):
    sessions, last = 0, -1e9
    for time, page in sorted(clicks):  # noqa: B007
        sessions += time - last > 1800
        last = time
    yield user, f"{sessions} {page}"


job = mr.Job(map=click, reduce=summary)
