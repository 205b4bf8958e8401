"""The report in a terminal: a sheet for each result of an audit, or the summary of a run of cases."""

from collections import Counter

from rich.console import Console

from ..model.results import ItemClass, Report, Result
from ..model.units import PAGE, plural, size
from .advice import access_line
from .cases_summary import summary_lines
from .items import group_items, notable, peak_lines
from .scopes import highest_peaks, tally, tests_of
from .terminal import STYLES, WORDS, say
from .text import Fold, audit_names, crash_headline, figures, fold, title

MAX_SHEETS = 8
MAX_PROGRAMS = 3
MAX_SHEET_ITEMS = 10
MAX_CALLERS = 8
MAX_PEAK_PATHS = 3
MAX_FAILED_TESTS = 20
MAX_PEAK_TESTS = 5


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


def _print_tests(console: Console, result: Result) -> None:
    if not tests_of(result):
        return
    say(console, f"  {tally(result)}")
    failed = [scope for scope in result.failed_scopes if scope.kind != "range"]
    for scope in failed[:MAX_FAILED_TESTS]:
        say(console, f"    {WORDS[scope.outcome]} {scope.name}: {scope.message}", STYLES[scope.outcome])
    if len(failed) > MAX_FAILED_TESTS:
        say(console, f"    and {len(failed) - MAX_FAILED_TESTS:,} more in report.html")
    if peaks := list(highest_peaks(result, MAX_PEAK_TESTS)):
        say(console, "  the tests with the highest peaks:", "dim")
    for peak, name in peaks:
        say(console, f"    {peak:>11}  {name}", "dim")


def _print_sheet(console: Console, group: Fold, heading: str, with_items: bool) -> None:
    result = group.first
    say(console, f"\n{heading}: {figures(result)}", "bold")
    if with_items:
        _print_memory(console, result)
        _print_tests(console, result)
    for access in result.memory_errors[:MAX_SHEET_ITEMS]:
        say(console, f"  memory error: {access_line(access)}", "red")
    for check in result.checks:
        if check.subject == "tool" or with_items:
            say(console, f"  {check.subject}: {WORDS[check.outcome]}: {check.message}", STYLES[check.outcome])


def _print_sheets(console: Console, report: Report) -> None:
    """The odd rank comes first, so that it is never the one left out. Of many programs, only those in trouble show."""
    groups, names = fold(report.results), audit_names(report)
    groups.sort(key=lambda group: (not group.troubled, group.passed, len(group.results)))
    troubled = sum(group.troubled for group in groups)
    count = min(troubled, MAX_SHEETS) if len(report.cases) > MAX_PROGRAMS else MAX_SHEETS
    shown: dict[object, object] = {}
    for group in groups[:count]:
        key, items = (group.first.case, group.ranks), (group.first.items, group.first.memory_errors)
        _print_sheet(console, group, group.heading(names), with_items=shown.get(key) != items)
        shown[key] = items
    if rest := groups[count:]:
        outcomes = Counter(WORDS[result.worst_outcome] for group in rest for result in group.results)
        counted = ", ".join(f"{number} {word}" for word, number in outcomes.items())
        say(console, f"\n{'Others' if count else 'Audits'}, in report.html: {counted}")


def print_report(console: Console, report: Report, verbose: bool) -> None:
    if report.mode == "run" and not verbose:
        for line, style in summary_lines(report):
            say(console, line, style)
    else:
        if headline := crash_headline(report):
            say(console, headline, "bold yellow")
        say(console, title(report), "bold")
        if report.mode == "audit":
            _print_sheets(console, report)
        else:
            from .cases_table import print_matrix

            print_matrix(console, report)
        for note in report.notes:
            say(console, f"note: {note}")
    for error in report.input_errors:
        say(console, f"error: {error}", "bold red")
