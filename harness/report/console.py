"""The report in a terminal: a sheet for each result of an audit, or the summary of a run of cases."""

from collections import Counter

from rich.console import Console

from ..model.results import Check, ItemClass, Outcome, Report, Result
from ..model.units import PAGE, plural, size
from .advice import access_line
from .cases_summary import summary_lines
from .items import (
    MAX_CALLERS,
    ItemGroup,
    avoidable,
    findings,
    group_items,
    notable,
    peak_lines,
    peak_summary,
    unused_lines,
)
from .scopes import highest_peaks, tally, tests_of
from .terminal import STYLES, WORDS, say
from .text import Fold, audit_names, crash_headline, device_lines, figures, fold, title

MAX_SHEETS = 8
MAX_PROGRAMS = 3
MAX_SHEET_ITEMS = 10
MAX_PEAK_PATHS = 5
MAX_FAILED_TESTS = 20
MAX_PEAK_TESTS = 5
MAX_CLEAN_LINES = 5
"""With the line that says where the reports are, that makes six."""


def _check_line(check: Check) -> str:
    return f"  {check.subject}: {WORDS[check.outcome]}: {check.message}"


def _checks(result: Result) -> list[Check]:
    return [check for check in result.checks if check.subject != "tool" or result.tool]


def _peak_line(result: Result) -> str:
    return "  at the peak: " + "; ".join(filter(None, (peak_summary(result), avoidable(result))))


def _print_item(console: Console, group: ItemGroup) -> None:
    style = "red" if group.first.blamed else ""
    say(console, f"  {group.headline}", style)
    for line in group.callers(MAX_CALLERS):
        say(console, f"    {line}", style)
    if group.source:
        say(console, f"      | {group.source}", style)
    for holder in group.holders:
        say(console, f"      held by {holder}", style)
    for line in filter(None, (group.pace, group.advice)):
        say(console, f"      {line}", "dim")


def _print_details(console: Console, result: Result) -> None:
    if (overhead := result.total(ItemClass.OVERHEAD)) >= PAGE:
        say(console, f"  overhead {size(overhead)}: paid once, and not counted as lost", "dim")
    lists = {
        "the peak's largest paths": list(peak_lines(result, MAX_PEAK_PATHS)),
        "never used again after the peak": unused_lines(result, MAX_PEAK_PATHS),
        "the tests with the highest peaks": [f"{peak:>11}  {n}" for peak, n in highest_peaks(result, MAX_PEAK_TESTS)],
    }
    for heading, lines in lists.items():
        for line in [f"  {heading}:", *(f"    {line}" for line in lines)] if lines else ():
            say(console, line, "dim")


def _print_memory(console: Console, result: Result, verbose: bool) -> None:
    groups = group_items(notable(result) if verbose else findings(result))
    for group in groups[:MAX_SHEET_ITEMS]:
        _print_item(console, group)
    if len(groups) > MAX_SHEET_ITEMS:
        say(console, f"  and {plural(len(groups) - MAX_SHEET_ITEMS, 'more item')} in report.html")
    if result.peak_paths:
        say(console, _peak_line(result), "dim")
    if verbose:
        _print_details(console, result)
    for note in result.notes:
        if not any(note in check.message for check in result.checks):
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


def _print_sheet(console: Console, result: Result, heading: str, with_items: bool, verbose: bool) -> None:
    say(console, f"\n{heading}: {figures(result)}", "bold")
    if result.out_of_memory:
        say(console, f"  OUT OF MEMORY: {result.out_of_memory}", "bold red")
    if with_items:
        for line in device_lines(result):
            say(console, f"  {line}", "dim")
        _print_memory(console, result, verbose)
        _print_tests(console, result)
    for access in result.memory_errors[:MAX_SHEET_ITEMS]:
        say(console, f"  memory error: {access_line(access)}", "red")
    for check in _checks(result):
        if check.subject == "tool" or with_items:
            say(console, _check_line(check), STYLES[check.outcome])


def _print_sheets(console: Console, report: Report, verbose: bool) -> None:
    """The odd rank comes first, so that it is never the one left out. Of many programs, only those in trouble show."""
    groups, names = fold(report.results), audit_names(report)
    groups.sort(key=lambda group: (not group.troubled, group.passed, len(group.results)))
    troubled = sum(group.troubled for group in groups)
    count = min(troubled, MAX_SHEETS) if len(report.cases) > MAX_PROGRAMS else MAX_SHEETS
    shown: dict[object, object] = {}
    for group in groups[:count]:
        key, items = (group.first.case, group.ranks), (group.first.items, group.first.memory_errors)
        _print_sheet(console, group.first, group.heading(names), shown.get(key) != items, verbose)
        shown[key] = items
    if rest := groups[count:]:
        outcomes = Counter(WORDS[result.worst_outcome] for group in rest for result in group.results)
        counted = ", ".join(f"{number} {word}" for word, number in outcomes.items())
        say(console, f"\n{'Others' if count else 'Audits'}, in report.html: {counted}")


def _is_clean(report: Report) -> bool:
    """One program, which passed everything on every rank."""
    outcomes = {result.worst_outcome for result in report.results}
    return len(report.cases) == 1 and outcomes == {Outcome.PASSED}


def _print_clean(console: Console, report: Report) -> None:
    """The rank that accumulates most speaks for all, or else the one with the highest peak."""
    result = max(report.results, key=lambda each: (each.total(ItemClass.ACCUMULATION), each.peak_bytes or 0))
    everyone = Fold([each for each in report.results if each.tool_label == result.tool_label])
    whose = f", on rank {result.rank}" if result.world_size > 1 else ""
    say(console, f"{everyone.heading(audit_names(report))}: {figures(result)}{whose}", "bold")
    lines = [(_check_line(check), STYLES[check.outcome]) for check in _checks(result)]
    if tests_of(result):
        lines.append((f"  {tally(result)}", ""))
    lines += [(f"  note: {note}", "") for note in report.notes]
    if result.peak_paths:
        lines.append((_peak_line(result), "dim"))
    lines += [(f"  note: {note}", "") for note in result.notes]
    for line, style in lines[: MAX_CLEAN_LINES - 1]:
        say(console, line, style)


def _print_whole(console: Console, report: Report, verbose: bool) -> None:
    if headline := crash_headline(report):
        say(console, headline, "bold yellow")
    say(console, title(report), "bold")
    if report.mode == "audit":
        _print_sheets(console, report, verbose)
    else:
        from .cases_table import print_matrix

        print_matrix(console, report)
    for note in report.notes:
        say(console, f"note: {note}")


def print_report(console: Console, report: Report, verbose: bool) -> None:
    if report.mode == "run" and not verbose:
        for line, style in summary_lines(report):
            say(console, line, style)
    elif not verbose and _is_clean(report):
        _print_clean(console, report)
    else:
        _print_whole(console, report, verbose)
    for error in report.input_errors:
        say(console, f"error: {error}", "bold red")
