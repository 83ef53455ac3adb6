import pyarrow as pa
from rules import engagement

import podreduce as mr


def loop(path, table):
    values = map(engagement, *(column.to_pylist() for column in table.columns))
    return pa.table({"key": table["device"], "value": pa.array(list(values), pa.int64())})


job = mr.Job(map=mr.tables(loop), reduce=sum)
