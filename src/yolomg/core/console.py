"""What the commands print: plain lines, tables and progress."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from threading import current_thread, main_thread

LOG_SECONDS = 20


def say(text: str = "") -> None:
    """The work goes on if the reader has gone, as `tee` has after Ctrl-C. Its files must still be completed."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        with open(os.devnull, "wb") as nowhere:  # Or else the flush at exit fails too.
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns that are never wrapped or cut, whatever the terminal."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(c.ljust(w) for c, w in zip(row, widths, strict=True)).rstrip() for row in cells)


@contextmanager
def progress(title: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a bar on a terminal, or prints a line now and then into a log."""
    if sys.stdout.isatty() and current_thread() is main_thread():  # A bar takes over stdout, which all threads share.
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), unit, transient=True) as bar:
            task = bar.add_task(escape(title), total=total)
            yield lambda count: bar.advance(task, count)
        return
    started = printed = time.monotonic()
    done = 0

    def advance(count: int) -> None:
        nonlocal done, printed
        done, now = done + count, time.monotonic()
        if done and done != total and now - printed > LOG_SECONDS:
            printed = now
            left = total and f" of {total:,} {unit}, {duration((now - started) * (total - done) / done)} left"
            say(f"{title}: {done:,}{left or f' {unit} so far'}")

    yield advance
