"""`mr.concurrent` against a service on loopback: a long tail, and the use of `per_second`."""

import random
import shutil
import statistics
import sys
import threading
import time
from bisect import bisect_left
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks import data, laptop
from benchmarks.measure import measure, median

_INPUT = data.FOLDER / "calls"
_RATE = 100
_PARALLELISM = 4
_FILE_BYTES = 6000
_TASKS = {  # the calls of each
    "1 task": [1000],
    "4 tasks": [250] * 4,
    "5 tasks": [200] * 5,
    "25 tasks": [40] * 25,
    "6 uneven tasks": [30, 600, 60, 10, 100, 200],
}


class _Service(ThreadingHTTPServer):
    """Answers `/SECONDS` after that long, and notes when each request came."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.arrivals: list[float] = []


class _Handler(BaseHTTPRequestHandler):
    server: _Service

    def do_GET(self) -> None:
        self.server.arrivals.append(time.monotonic())
        time.sleep(float(self.path[1:]))
        self.send_response_only(200)
        self.end_headers()


def main(repeats: int) -> None:
    with _Service() as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        long_tail(service, repeats)
        for name, sizes in _TASKS.items():
            use_of_the_rate(service, name, sizes, repeats)
        service.shutdown()


def long_tail(service: _Service, repeats: int) -> None:
    """One call in a hundred takes 60 times as long as the others."""
    (source,) = _write([random.Random(0).choices([0.05, 3], [99, 1], k=6000)])
    ours = laptop.ours("api_calls", source, "--param", f"url={service.url}")
    pool = [sys.executable, "-m", "benchmarks.peers.thread_pool", service.url, source]
    costs = [(laptop.run(ours), measure(pool)) for _ in range(repeats)]
    own, other = (median(each).wall for each in zip(*costs, strict=True))
    print(f"{'a long tail':20}{own:7.2f} s{own / other:7.2f} × a thread pool")


def use_of_the_rate(service: _Service, name: str, sizes: Sequence[int], repeats: int) -> None:
    """From the first call to the last, as the service counts them."""
    # Lines are padded so that files are equally large, and so each is one task.
    _write([["0.1".ljust(_FILE_BYTES // size - 1, "0")] * size for size in sizes])
    options = ["--param", f"url={service.url}", "--param", f"per_second={_RATE}"]
    options += ["--parallelism", str(_PARALLELISM), "--split-size", str(_FILE_BYTES)]
    rates, peaks = [], []
    for _ in range(repeats):
        service.arrivals.clear()
        laptop.run(laptop.ours("api_calls", _INPUT, *options))
        times = sorted(service.arrivals)
        rates.append((len(times) - 1) / (times[-1] - times[0]))
        peaks.append(max(bisect_left(times, each + 1) - at for at, each in enumerate(times)))
    share = statistics.median(rates) / _RATE
    print(f"{name:20}{share:7.0%} of per_second={_RATE}; at most {max(peaks)} in any one second")


def _write(files: Sequence[Sequence[object]]) -> list[Path]:
    shutil.rmtree(_INPUT, ignore_errors=True)
    _INPUT.mkdir(parents=True)
    paths = [_INPUT / f"{number:02}.txt" for number in range(len(files))]
    for path, delays in zip(paths, files, strict=True):
        path.write_text("".join(f"{seconds}\n" for seconds in delays))
    return paths
