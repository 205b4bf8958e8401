"""Prints what a run or an audit published."""

from pathlib import Path

from ..model.errors import Exit
from ..runner.publish import Published
from ..store.ownership import REPORTS


def show_findings(published: Published, on_stderr: bool = False, verbose: bool = False) -> None:
    from ..report.console import print_report  # not needed until the program has run
    from ..report.terminal import make_console

    print_report(make_console(on_stderr), published.report, verbose)


def show(published: Published, out: Path, on_stderr: bool = False, verbose: bool = False) -> Exit:
    from ..report.terminal import make_console, say

    show_findings(published, on_stderr, verbose)
    say(make_console(on_stderr), f"Reports are in {out}: {', '.join(REPORTS)}")
    return published.status
