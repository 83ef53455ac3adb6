import podreduce as mr


def matching(path, line):
    if "abc" in line:
        yield line, None


job = mr.Job(map=matching)
