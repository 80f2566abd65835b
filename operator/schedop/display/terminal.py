"""Tables and a progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from schedop.problems.output import emit
from schedop.problems.text import safe

# Nothing is folded for a pipe or a file.
_UNLIMITED_WIDTH = 10_000


def show_table(rows: list[list[str]], *, is_prose: bool = False) -> None:
    """Print a table of figures, or of sentences. Each cell is a Text, so that rich reads no markup in users' names."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, title in enumerate(rows[0]):
        table.add_column(Text(safe(title)), justify="right" if number and not is_prose else "left", overflow="fold")
    for row in rows[1:]:
        table.add_row(*(Text(safe(cell)) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else _UNLIMITED_WIDTH
    with console.capture() as captured:
        console.print(table)
    emit("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))


@contextmanager
def progress_bar(title: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Show a progress bar on standard error, if that is a terminal."""
    console, count = Console(stderr=True), TextColumn(f"{{task.completed:,}} {unit}")
    columns = title, BarColumn(), count, TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.advance(task, done)
