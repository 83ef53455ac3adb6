"""Plain Python for some jobs of `make bench ARGS=features`: loops.py NAME OUTPUT INPUT..."""

import os
import sys
from pathlib import Path


def union_find(output: Path, edges: str) -> None:
    parents: dict[int, int] = {}

    def root_of(node: int) -> int:
        while (parent := parents.setdefault(node, node)) != node:
            parents[node] = node = parents[parent]
        return node

    with open(edges) as lines:
        for line in lines:
            one, other = line.split()
            one, other = root_of(int(one)), root_of(int(other))
            parents[max(one, other)] = min(one, other)
    with open(output / "part-00000", "w") as out:
        out.writelines(f"{node}\t{root_of(node)}\n" for node in parents)


def files(output: Path, count: str) -> None:
    for folder in range(100):
        (output / str(folder)).mkdir()
    for number in range(int(Path(count).read_text())):
        with open(f"{output}/{number % 100}/{number}.txt", "wb") as file:
            file.write(b"%09d\n" % number * 200)
    os.sync()


def join(output: Path, orders: str, users: str) -> None:
    import pyarrow.parquet as pq

    def rows(path: str, *columns: str):
        for batch in pq.ParquetFile(path).iter_batches(columns=columns):
            yield from batch.to_pylist()

    names = {row["user"]: row["name"] for row in rows(users, "user", "name")}
    with open(output / "part-00000", "w") as out:
        for row in rows(orders, "user", "amount"):
            out.write(f"{row['user']}\t{names[row['user']]} paid {row['amount']}\n")


def copy(output: Path, source: str) -> None:
    lines = Path(source).read_text().splitlines()
    (output / "part-00000").write_text("".join(f"null\t{line}\n" for line in lines))


if __name__ == "__main__":
    name, folder, *inputs = sys.argv[1:]
    os.makedirs(folder)
    globals()[name](Path(folder), *inputs)
