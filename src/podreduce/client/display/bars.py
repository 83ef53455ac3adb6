"""Progress bars for a terminal. This module is imported late, since rich is slow to load."""

from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from podreduce.client.display import wording
from podreduce.client.display.plain import PlainDisplay
from podreduce.client.display.wording import PhaseBar
from podreduce.common.messages import printable


class LiveDisplay(PlainDisplay):
    """A display that redraws progress bars and counters in place on a terminal."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        console = Console(stderr=True)
        self._screen = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False
        )

    def __enter__(self) -> Self:
        self._screen.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._screen.stop()

    def tell(self, text: str) -> None:
        self._screen.console.print(Text(printable(text)), soft_wrap=True)

    def _draw(self, bars: list[PhaseBar]) -> None:
        status = self.status
        heading = Text.assemble(
            (printable(self.name), "bold"),
            f"  {printable(wording.activity(status))}  {status.duration}",
        )
        lines = [Text(printable(line), "dim", no_wrap=True) for line in self._counter_lines()]
        self._screen.update(Group(heading, _table(bars), *lines), refresh=True)


def show_bars(bars: list[PhaseBar]) -> None:
    Console().print(_table(bars))


def _table(bars: list[PhaseBar]) -> Table:
    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    for bar in bars:
        drawn = ProgressBar(bar.total, bar.done + bar.running, width=30, complete_style="cyan")
        table.add_row(bar.kind, drawn, f"{bar.done}/{bar.total}", bar.pace)
    return table
