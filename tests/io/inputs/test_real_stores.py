import random

import pytest

from podreduce.errors import JobError
from podreduce.io.formats.names import part_name
from podreduce.storage import Router
from tests.support.files import plan, values, write


@pytest.mark.parametrize("format", ["jsonl", "parquet", "pairs"])
def test_parts_are_read_back_in_pieces_until_they_change(root, format):
    store, noise = Router(), random.Random(0)
    rows = [{"n": number, "text": noise.randbytes(500).hex()} for number in range(3000)]
    urls = [f"{root}/{part_name(index, format, None)}" for index in range(2)]
    for url, part in zip(urls, [rows[:-5], rows[-5:]], strict=True):
        store.put(url, write([(None, row) for row in part], format)[0])
    planned = plan(store, root, split=2 << 20)
    assert values(store, planned) == rows
    store.put(urls[0], b"newer")
    with pytest.raises(JobError) as caught:
        values(store, planned)
    assert caught.value.reason == "InputChanged"
