"""PageRank by repeated jobs, from lines of `source target`. Each round reads the last one's pairs.

python examples/pagerank.py links.txt ranks 10
"""

import sys

import podreduce as mr

DAMPING = 0.85


def edge(path, line):
    source, target = line.split()
    yield source, [target]
    yield target, []


def first_rank(page, lists):
    yield page, (1.0, [target for targets in lists for target in targets])


def share(page, node):
    rank, targets = node
    yield page, (0.0, targets)
    for target in targets:
        yield target, (rank / len(targets), [])


def next_rank(page, shares):
    total, targets = 0.0, []
    for amount, known in shares:
        total, targets = total + amount, targets or known
    yield page, (1 - DAMPING + DAMPING * total, targets)


if __name__ == "__main__":
    links, folder, rounds = sys.argv[1:]
    options = {"output_format": "pairs", "overwrite": True}
    result = mr.Job(map=edge, reduce=first_rank).run(links, f"{folder}/0", **options)
    for number in range(1, int(rounds) + 1):
        job = mr.Job(map=share, reduce=next_rank)
        result = job.run(result.output, f"{folder}/{number}", **options)
    for page, (rank, _) in mr.read_pairs(result.output):
        print(page, rank)
