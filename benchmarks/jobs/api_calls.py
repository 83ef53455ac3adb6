from urllib.request import urlopen

import podreduce as mr


def ask(path, line):
    """Each line is the seconds that the service takes to answer it."""
    with urlopen(f"{mr.params['url']}/{line}") as response:
        yield line, response.status


rate = float(mr.params.get("per_second", 0)) or None
job = mr.Job(map=mr.concurrent(ask, 32, per_second=rate, retries=3, timeout=60))
