"""Divide customers into those who have ordered something and those who have not.

podreduce run examples/customers.py --named-input customers customers.csv \
    --named-input orders orders.parquet -o buyers --named-output idle idle --output-format jsonl
"""

import podreduce as mr


def by_id(path, customer):
    yield int(customer["id"]), customer["country"]  # a CSV's cells are strings


customers = mr.Job(map={"customers": by_id})
orders = mr.Job(map={"orders": lambda path, order: [(order["customer_id"], None)]})
job = customers.join(orders, how="semi").also(idle=customers.join(orders, how="anti"))
