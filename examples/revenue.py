"""Join orders with their customers and their products, and sum them up by country and category.

podreduce run examples/revenue.py --named-input orders orders.parquet \
    --named-input customers customers.csv --named-input products products.jsonl -o revenue \
    --output-format parquet
"""

import podreduce as mr


def by_customer_id(path, row):
    yield int(row["id"]), row["country"]  # a CSV's cells are strings


def by_product_id(path, row):
    yield row["id"], row


def with_country(path, joined):
    order, country = joined
    yield order["product_id"], {**order, "country": country}


def with_product(product_id, joined):
    order, product = joined
    amount = order["quantity"] * product["price"]
    yield (order["country"], product["category"]), {**order, "amount": amount}


def as_row(key, figures):
    yield None, {"country": key[0], "category": key[1], **figures}


FIGURES = {
    "orders": mr.agg.count(),
    "customers": mr.agg.count_distinct("customer_id"),
    "revenue": mr.agg.sum("amount"),
    "median": mr.agg.quantile(0.5, "amount"),
    "largest": mr.agg.max("amount"),
}

customers = mr.Job(map={"customers": by_customer_id})
products = mr.Job(map={"products": by_product_id})
job = (
    mr.Job(map={"orders": None})
    .join(customers, on=lambda path, order: order["customer_id"], how="inner")
    .then(map=with_country)
    .join(products, how="inner")
    .then(map=with_product, reduce=FIGURES)
    .then(map=as_row)
)
