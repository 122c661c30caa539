"""Progress bars, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def show_progress(description: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Show a bar and yield `advance(steps=1)`."""
    columns = (
        TextColumn("{task.description:<24}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=console, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, completed=done)
        try:
            yield lambda steps=1: bar.advance(task, steps)
        except BaseException:
            bar.remove_task(task)  # the error message must be the only output
            raise
