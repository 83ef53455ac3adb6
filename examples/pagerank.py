"""PageRank from lines of `source target`, until no page's rank moves by more than 0.001.

podreduce run examples/pagerank.py -i links.txt -o ranks
"""

import podreduce as mr

DAMPING = 0.85


def edge(path, line):
    source, target = line.split()
    yield source, target
    yield target, None


def outgoing(page, targets):
    yield page, [target for target in targets if target is not None]


def share(page, joined):
    targets, rank = joined
    yield page, 0.0  # so that a page with no link to it keeps a rank
    amount = rank / max(1, len(targets))
    for target in targets:
        yield target, amount


def damp(page, joined):
    received, before = joined
    rank = 1 - DAMPING + DAMPING * received
    if abs(rank - before) > float(mr.params.get("tolerance", 0.001)):
        mr.count("moved")
    yield page, rank


def one_round(ranks):
    received = links.join(ranks, how="inner").then(map=share, reduce=sum, name="share")
    return received.join(ranks, how="inner").then(map=damp, name="damp")


links = mr.Job(map=edge, reduce=outgoing, name="links")
first = links.then(map=lambda page, targets: [(page, 1.0)])
job = first.repeat(one_round, until_zero="moved", at_most=100, name="ranks")
