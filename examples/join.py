"""Join a CSV of customers with Parquet orders. List the small input first: it arrives first.

podreduce run examples/join.py --named-input customers customers.csv \
    --named-input orders orders.parquet -o joined --output-format parquet
"""

import podreduce as mr


def customer(path, row):
    yield int(row["id"]), ("customer", row["name"])  # a CSV's cells are strings


def order(path, row):
    yield row["customer_id"], ("order", row)


def join(customer_id, records):
    name = None
    for kind, record in records:
        if kind == "customer":
            name = record
        elif name is None:
            mr.count("orders without a customer")
        else:
            yield None, {"name": name, **record}


job = mr.Job(map={"customers": customer, "orders": order}, reduce=join)
