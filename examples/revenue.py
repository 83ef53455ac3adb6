"""Join orders with their customers and their products, and sum them up by country and category.

podreduce run examples/revenue.py --named-input orders orders.parquet \
    --named-input customers customers.csv --named-input products products.jsonl -o revenue \
    --output-format parquet
"""

import podreduce as mr


def customer(path, row):
    yield int(row["id"]), row["country"]  # a CSV's cells are strings


def product(path, row):
    yield row["id"], row


def with_country(path, joined):
    order, countries = joined
    for country in countries:  # an order without a customer is left out, as in an inner join
        yield order["product_id"], {**order, "country": country}


def with_product(product_id, joined):
    order, products = joined
    for each in products:
        amount = order["quantity"] * each["price"]
        yield (order["country"], each["category"]), {**order, "amount": amount}


def as_row(key, figures):
    yield None, {"country": key[0], "category": key[1], **figures}


FIGURES = {
    "orders": mr.agg.count(),
    "customers": mr.agg.count_distinct("customer_id"),
    "revenue": mr.agg.sum("amount"),
    "median": mr.agg.quantile(0.5, "amount"),
    "largest": mr.agg.max("amount"),
}

job = (
    mr.Job(map={"orders": None})
    .join(mr.Job(map={"customers": customer}), on=lambda path, order: order["customer_id"])
    .then(map=with_country)
    .join(mr.Job(map={"products": product}))
    .then(map=with_product, reduce=FIGURES)
    .then(map=as_row)
)
