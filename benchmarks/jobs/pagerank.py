import podreduce as mr


def edge(path, line):
    source, target = line.split()
    yield source, target


def share(page, joined):
    targets, ranks = joined
    amount = (ranks[0] if ranks else 0.15) / len(targets)
    return [(target, amount) for target in targets]


def one_round(ranks):
    received = links.join(ranks).then(map=share, reduce=sum)
    return received.then(map=lambda page, amount: [(page, 0.15 + 0.85 * amount)])


links = mr.Job(map=edge, reduce=lambda page, targets: [(page, list(targets))])
ranks = links.then(map=lambda page, targets: [(page, 1.0)]).repeat(one_round, times=8)
job = ranks.then(map=lambda page, rank: [(page, f"{rank:.4f}")])
