import podreduce as mr


def split(path, line):
    yield line[:10], line[10:]


job = mr.Job(map=split, total_order=True)
