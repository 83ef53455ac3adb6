"""The Arrow table of a CSV output has just the rows that `pairs()` gives."""

import random
from pathlib import Path

import pytest

from podreduce.errors import JobError
from podreduce.io.formats import text
from podreduce.io.formats.rows import as_row
from podreduce.io.outputs.loading import pairs_in, table_in
from podreduce.storage import Router
from tests.support.inline import run_inline

SIGNS = [*"a1é ,;\t\n\r\"'\\\ufeff", "\r\n", "NULL"]


def written(tmp_path, tasks, **output):
    output = {"path": f"{tmp_path}/out", "format": "csv", **output}
    source = "job = mr.Job(map=lambda path, line: eval(line))"
    result = run_inline(source, list(map(ascii, tasks)), output).result()
    return Router(), result.output, result.uid


@pytest.mark.parametrize(
    ("names", "output"),
    [
        (["a"], {}),
        (["1", "key", "c;d"], {"compression": "gzip"}),
        (["value", "b"], {"rowsPerFile": 100}),
    ],
)
def test_cells_survive_wherever_a_block_ends(tmp_path, monkeypatch, names, output):
    draw = random.Random(len(names))

    def row():
        return {name: "".join(draw.choices(SIGNS, k=draw.randrange(5))) for name in names}

    where = written(tmp_path, [[(None, row()) for _ in range(n)] for n in (300, 0, 9)], **output)
    rows = [as_row(*pair) for pair in pairs_in(*where)]
    monkeypatch.setattr(text, "WINDOW_BYTES", 61)
    table = table_in(*where)
    assert len(rows) == 309 and table.to_pylist() == rows and table.schema.names == list(rows[0])


def test_no_rows_give_an_empty_table(tmp_path):
    assert table_in(*written(tmp_path, [[]])).shape == (0, 0)


@pytest.mark.parametrize("damage", [b"one,cell,too many\n", b"a,\xff\n", b'a,"open\n'])
def test_a_damaged_part_is_named(tmp_path, damage):
    where = written(tmp_path, [[("k", 1)] * 3000])
    with Path(tmp_path, "out/part-00000.csv").open("ab") as part:
        part.write(damage)
    with pytest.raises(JobError, match=r"part-00000\.csv is not as the job wrote it"):
        table_in(*where)
