"""Writing drawn rows as input files, and reading outputs back with other programs' readers."""

import csv
import gzip
import io
import json
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

import podreduce as mr
from tests.support.files import write

EXTENSIONS = {"lines": ".txt", "array": ".json"}
HAS_COLUMNS = ("csv", "jsonl", "array", "parquet")
HAS_BAD_LINES = ("lines", "csv", "jsonl")


def write_input(path, format, rows, ending):
    """Returns the place of each row. A row that is None becomes a line that is no record."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unit, first = "line", 1
    if format == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), row_group_size=4)
        data, unit = file.getvalue(), "row"
    elif format == "pairs":
        data, unit = write([("earlier", row) for row in rows], "pairs")[0], "pair"
    elif format == "array":
        data, unit = json.dumps(rows, indent=1).encode(), "item"
    else:
        lines = [_line(format, row) for row in rows]
        if format == "csv":
            lines, first = [",".join(next(filter(None, rows))).encode(), *lines], 2
        data = b"".join(line + ending for line in lines)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return [f"{path}, {unit} {number}" for number in range(first, first + len(rows))]


def _line(format, row):
    if row is None:
        return {"lines": b"\xff", "csv": b"too,few", "jsonl": b'{"cut'}[format]
    if format == "csv":
        quoting = csv.QUOTE_NONNUMERIC if row["id"] % 2 else csv.QUOTE_MINIMAL
        csv.writer(text := io.StringIO(), quoting=quoting, lineterminator="").writerow(row.values())
        return text.getvalue().encode()
    return (json.dumps(row) if format == "jsonl" else " ".join(map(str, row.values()))).encode()


def read_output(folder):
    """Its rows in order, without their nulls. The folder must hold what `_SUCCESS` lists."""
    parts = json.loads(Path(folder, "_SUCCESS").read_text())["parts"]
    files = {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}
    assert {name for name in files if "/part-" in f"/{name}"} == set(parts)
    rows = [
        {name: value for name, value in row.items() if value is not None}
        | dict(inner.split("=") for inner in part.split("/")[:-1])
        for part in parts
        for row in _rows(Path(folder, part))
    ]
    if any(part.endswith(".parquet") for part in parts):
        _check_one_table(folder, parts, rows)
    return rows


def _rows(path):
    if path.suffix == ".parquet":
        return pq.ParquetFile(path).read().to_pylist()
    if ".pairs" in path.suffixes:
        return [row for _, row in mr.read_pairs(path)]
    data = path.read_bytes()
    if path.suffix == ".zst":
        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    lines = (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines()
    if ".csv" in path.suffixes:
        rows = csv.DictReader(map(bytes.decode, lines))
        return [{name: _cell(cell) for name, cell in row.items()} for row in rows]
    return [json.loads(line.removeprefix(b"null\t")) for line in lines]


def _cell(text):
    return text if text.isalpha() else json.loads(text or "null")


def _check_one_table(folder, parts, rows):
    fields = {(f.name, f.type) for part in parts for f in pq.read_schema(Path(folder, part))}
    assert len(fields) == len(dict(fields)), f"the parts disagree: {fields}"
    column = "amount" if "amount" in dict(fields) else "id" if "id" in dict(fields) else "1"
    found = duckdb.sql(f"select sum({column}) from '{folder}/**/*.parquet'").fetchall()[0][0]
    assert (found or 0) == sum(row[column] for row in rows)
