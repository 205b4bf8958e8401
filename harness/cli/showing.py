"""Prints what a run or an audit published."""

from pathlib import Path

from ..conduct.publish import Published
from ..model.errors import Exit


def show(published: Published, out: Path, on_stderr: bool = False) -> Exit:
    from ..report.console import make_console, print_report, say  # not needed until the program has run

    console = make_console(on_stderr)
    print_report(console, published.report)
    say(console, f"Reports are in {out}: report.html, junit.xml, report.json, summary.md")
    return published.status
