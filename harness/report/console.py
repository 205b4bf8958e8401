"""The report in a terminal. Everything that comes from a program is shown as text, never as markup."""

import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from ..model.results import Finding, ItemClass, Outcome, Report, Result
from ..model.units import PAGE, plural, size
from .advice import access_line
from .items import group_items, notable, peak_lines
from .text import Fold, counts, crash_headline, figures, fold, matrix, title, tool_labels, visible

MAX_SHEETS = 8
MAX_SHEET_ITEMS = 10
MAX_CALLERS = 8
MAX_PEAK_PATHS = 3

_STYLES = {Outcome.PASSED: "green", Outcome.FAILURE: "bold red", Outcome.ERROR: "yellow", Outcome.SKIPPED: "dim"}
_WORDS = {Outcome.PASSED: "ok", Outcome.FAILURE: "FAIL", Outcome.ERROR: "UNCHECKED", Outcome.SKIPPED: "skipped"}


def make_console(stderr: bool = False) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else shutil.get_terminal_size((160, 24)).columns
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(visible(text), style), soft_wrap=True)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar in a terminal; in a CI log, a line for each tenth."""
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
        if total >= 20 and 10 * done // total > 10 * (done - count) // total:
            say(console, f"{label}: {done} of {total}")

    yield advance


def _print_table(console: Console, header: list[str], rows: list[list[Text]]) -> None:
    from rich import box
    from rich.table import Column, Table

    table = Table(
        *(Column(Text(visible(name)), overflow="fold") for name in header), box=box.SIMPLE_HEAD, pad_edge=False
    )
    for row in rows:
        table.add_row(*row)
    console.print(table)


def _cell(groups: list[Fold]) -> Text:
    lines = []
    for group in groups[:MAX_SHEETS]:
        result = group.first
        words = f"{result.finding}{' (known)' if result.waived else ''}"
        if result.reported_bytes is not None and result.finding is not Finding.INCONCLUSIVE:
            words += f" {size(result.reported_bytes)}"
        lines.append(Text(f"{group.ranks}: {words}" if group.ranks else words, _STYLES[result.checks[0].outcome]))
    return Text("\n").join(lines)


def _print_matrix(console: Console, report: Report) -> None:
    tools = tool_labels(report)
    folds = fold(report.results)
    reasons: dict[tuple[Outcome, str], list[str]] = {}
    for group in folds:
        result, check = group.first, group.first.checks[0]
        needs_words = check.outcome is Outcome.FAILURE and "baseline" in check.message
        if needs_words or check.outcome is Outcome.ERROR or result.finding is Finding.SKIPPED:
            reasons.setdefault((check.outcome, check.message), []).append(f"{result.case} {group.ranks}".strip())
    table = []
    for (case, _), cells in matrix(folds).items():
        groups = next(iter(cells.values()))
        if any(group.first.finding is not Finding.SKIPPED for group in groups):
            lost = "\n".join(size(group.first.unreturned_bytes) for group in groups[:MAX_SHEETS])
            table.append([Text(visible(case)), Text(lost), *(_cell(cells.get(tool, [])) for tool in tools)])
    if table:
        _print_table(console, ["case", "lost or held", *(f"{tool}\nfinding, reported" for tool in tools)], table)
    for (outcome, message), cases in reasons.items():
        names = list(dict.fromkeys(cases))
        which = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"
        say(console, f"{_WORDS[outcome]} {which}: {message}", _STYLES[outcome])
    totals = [
        [Text(visible(tool)), *(Text(str(row[f])) for f in reversed(Finding))] for tool, row in counts(report).items()
    ]
    if table:
        _print_table(console, ["tool", *reversed(Finding)], totals)


def _print_memory(console: Console, result: Result) -> None:
    groups = group_items(notable(result))
    for group in groups[:MAX_SHEET_ITEMS]:
        style = "red" if group.first.blamed else ""
        say(console, f"  {group.headline}", style)
        for line in group.callers(MAX_CALLERS):
            say(console, f"    {line}", style)
        for holder in group.holders:
            say(console, f"      held by {holder}", style)
        say(console, f"      {group.advice}", "dim")
    if len(groups) > MAX_SHEET_ITEMS:
        say(console, f"  and {plural(len(groups) - MAX_SHEET_ITEMS, 'more item')} in report.html")
    if (overhead := result.total(ItemClass.OVERHEAD)) >= PAGE:
        say(console, f"  overhead {size(overhead)}: paid once, and not counted as lost", "dim")
    if result.peak_paths:
        say(console, "  at the peak:", "dim")
    for line in peak_lines(result, MAX_PEAK_PATHS):
        say(console, f"    {line}", "dim")
    for note in result.notes:
        say(console, f"  note: {note}")


def _print_sheet(console: Console, group: Fold, with_items: bool) -> None:
    result = group.first
    say(console, f"\n{group.heading}: {figures(result)}", "bold")
    if with_items:
        _print_memory(console, result)
    for access in result.memory_errors[:MAX_SHEET_ITEMS]:
        say(console, f"  memory error: {access_line(access)}", "red")
    for check in result.checks:
        if check.subject == "tool" or with_items:
            say(console, f"  {check.subject}: {_WORDS[check.outcome]}: {check.message}", _STYLES[check.outcome])


def _print_sheets(console: Console, report: Report) -> None:
    """The odd rank comes first, so that it is never the one left out."""
    groups = fold(report.results)
    groups.sort(key=lambda group: (group.passed, len(group.results)))
    shown: dict[object, object] = {}
    for group in groups[:MAX_SHEETS]:
        key, items = (group.first.case, group.ranks), (group.first.items, group.first.memory_errors)
        _print_sheet(console, group, with_items=shown.get(key) != items)
        shown[key] = items
    if rest := groups[MAX_SHEETS:]:
        verdicts = Counter(result.program for group in rest for result in group.results)
        say(console, f"\nOthers, in report.html: {', '.join(f'{n} {verdict}' for verdict, n in verdicts.items())}")


def print_report(console: Console, report: Report) -> None:
    if headline := crash_headline(report):
        say(console, headline, "bold yellow")
    say(console, title(report), "bold")
    (_print_sheets if report.mode == "audit" else _print_matrix)(console, report)
    for note in report.notes:
        say(console, f"note: {note}")
    for error in report.input_errors:
        say(console, f"error: {error}", "bold red")
