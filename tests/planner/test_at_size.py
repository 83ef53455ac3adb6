"""Pipelines at a size that would not fit, in tasks of 256 MiB. Only the first is quick."""

from pathlib import Path

import numpy as np
import pytest

import podreduce as mr
from tests.job.test_components import SOURCE, chain, searched
from tests.support.memory import peak_mebibytes


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, lines):
        Path("job.py").write_text(f"import podreduce as mr\n{source}")
        Path("in.txt").write_text("".join(f"{line}\n" for line in lines))
        command = "run job.py -i in.txt -o out --output-format pairs --memory 256Mi"
        assert peak_mebibytes(command) < 256
        return list(mr.read_pairs("out"))

    return run


def test_a_join_with_a_large_right_side_and_a_hot_key(run):
    source = """
right = mr.Job(map=lambda _, n: [(int(n), n.encode().ljust(300_000))], reducers=1)
left = mr.Job(map=lambda _, n: [(int(n), None), *[(-1, None)] * 300])
job = left.join(right).then(lambda key, joined: [("size", sum(map(len, joined[1])))], reduce=sum)
"""
    assert run(source, range(1000)) == [("size", 1000 * 300_000)]


@pytest.mark.repeat
def test_one_key_with_twenty_million_values(run):
    source = """
import numpy as np
def draws(_, seed):
    return (("k", value) for value in np.random.default_rng(int(seed)).random(10_000).tolist())
A = mr.agg
figures = [A.count(), A.mean(), A.max(), A.top(2), A.count_distinct(), A.quantile(0.3)]
job = mr.Job(map=draws, reduce=dict(enumerate(figures)))
"""
    values = np.sort([np.random.default_rng(seed).random(10_000) for seed in range(2000)], None)
    ((_, found),) = run(source, range(2000))
    mean, distinct = pytest.approx(values.mean(), 1e-14), 1 + np.count_nonzero(np.diff(values))
    top = values[:-3:-1].tolist()
    assert [*found.values()] == [len(values), mean, top[0], top, distinct, np.quantile(values, 0.3)]


@pytest.mark.repeat
@pytest.mark.parametrize("shape", ["chain", "huge group"])
def test_components_of_a_million_nodes(run, shape):
    nodes = 1_000_000
    edges = chain(nodes) if shape == "chain" else [(nodes // 2, leaf) for leaf in range(nodes)]
    assert sorted(run(SOURCE, (f"{one} {other}" for one, other in edges))) == searched(edges)
