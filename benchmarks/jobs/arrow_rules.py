"""Work on whole tables, with Arrow's own functions."""

import pyarrow as pa
import pyarrow.compute as pc


def amounts(path, table):
    amount = pc.multiply(table["quantity"].cast("float64"), table["price"].cast("float64"))
    return pa.table({"key": table["country"], "value": pc.floor(amount).cast("int64")})


def with_domain(path, table):
    domain = pc.utf8_lower(pc.replace_substring_regex(table["email"], ".*@", ""))
    return table.append_column("domain", domain)
