"""Tables and a progress bar."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from schedop.problems.output import emit, say
from schedop.problems.text import safe

# Nothing is folded for a pipe or a file.
_UNLIMITED_WIDTH = 10_000
_GAP, _NARROWEST_COLUMN = 3, 50


def show_sentences(rows: list[list[str]]) -> None:
    """Print a table whose last column has sentences. On a narrow terminal, those start on a line of their own."""
    widths = [max(len(row[column]) for row in rows) + _GAP for column in range(len(rows[0]) - 1)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNLIMITED_WIDTH
    is_narrow = room - sum(widths) < _NARROWEST_COLUMN
    indent = " " * (4 if is_narrow else sum(widths))
    for number, (*cells, sentences) in enumerate(rows):
        start = "".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        lines = textwrap.wrap(safe(sentences), room - len(indent), break_on_hyphens=False, break_long_words=False)
        if is_narrow:
            say(start.rstrip(), *(indent + line for line in lines if number))
        else:
            say((start + "".join(lines[:1])).rstrip(), *(indent + line for line in lines[1:]))


def show_table(rows: list[list[str]]) -> None:
    """Print a table of figures. Each cell is a Text, so that rich reads no markup in users' names."""
    # rich is imported only where it is used, because that takes as long as a small cluster's whole answer.
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, title in enumerate(rows[0]):
        table.add_column(Text(safe(title)), justify="right" if number else "left", overflow="fold")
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
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console, count = Console(stderr=True), TextColumn(f"{{task.completed:,}} {unit}")
    columns = title, BarColumn(), count, TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.advance(task, done)
