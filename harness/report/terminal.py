"""Writes to a terminal or a CI log. Everything that comes from a program is shown as text, never as markup."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from ..model.results import Outcome
from .text import visible

STYLES = {Outcome.PASSED: "green", Outcome.FAILURE: "bold red", Outcome.ERROR: "yellow", Outcome.SKIPPED: "dim"}
WORDS = {Outcome.PASSED: "ok", Outcome.FAILURE: "FAIL", Outcome.ERROR: "UNCHECKED", Outcome.SKIPPED: "skipped"}
PROGRESS_LINES = 4


def make_console(stderr: bool = False) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else shutil.get_terminal_size((160, 24)).columns
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(visible(text), style), soft_wrap=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar in a terminal; in a CI log, a line for each quarter."""
    console = make_console(stderr=True)
    if console.is_terminal:
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True) as bar:
            task = bar.add_task(label, total=total)
            yield lambda count: bar.advance(task, count)
        return
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if total >= 20 and PROGRESS_LINES * done // total > PROGRESS_LINES * (done - count) // total:
            say(console, f"{label}: {done} of {total}")

    yield advance
