import pyarrow as pa
from rules import revenue

import podreduce as mr


def loop(path, table):
    columns = table["country"], table["quantity"].cast("int64"), table["price"].cast("float64")
    values = map(revenue, *(column.to_pylist() for column in columns))
    return pa.table({"key": table["country"], "value": pa.array(list(values), pa.int64())})


job = mr.Job(map=mr.tables(loop), reduce=sum)
