"""How often each URL was asked for, from web server logs in the Common Log Format.

podreduce run examples/url_frequency.py -i 'logs/*.gz' -o hits
"""

import re

import podreduce as mr

REQUEST = re.compile(r'"[A-Z]+ ([^ ?"]+)')


def url(path, line):
    if request := REQUEST.search(line):
        yield request[1], 1
    else:
        mr.count("lines without a request")


job = mr.Job(map=url, reduce=sum)
