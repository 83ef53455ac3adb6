"""The calls of `jobs/api_calls.py`, as a script with a `ThreadPoolExecutor` would make them."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen


def main(url: str, source: str) -> None:
    def ask(line: str) -> str:
        with urlopen(f"{url}/{line}") as response:
            return f"{line}\t{response.status}"

    with ThreadPoolExecutor(32) as pool:
        print(*pool.map(ask, Path(source).read_text().splitlines()), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
