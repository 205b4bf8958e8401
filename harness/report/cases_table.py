"""A run of cases in full, for --verbose: every case under every tool."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ..model.results import Finding, Outcome, Report
from ..model.units import first_and_more, size
from .terminal import STYLES, WORDS, say
from .text import Fold, counts, fold, matrix, tool_labels, unreturned, visible

MAX_FOLDS = 8
TOOLS_IN_A_TABLE = 3
"""With more, a terminal would break the names of the cases."""


def _print_table(console: Console, header: list[str], rows: list[list[Text]]) -> None:
    table = Table(
        *(Column(Text(visible(name)), overflow="fold") for name in header), box=box.SIMPLE_HEAD, pad_edge=False
    )
    for row in rows:
        table.add_row(*row)
    console.print(table)


def _cell(groups: list[Fold]) -> Text:
    lines = []
    for group in groups[:MAX_FOLDS]:
        result = group.first
        words = f"{result.finding}{' (known)' if result.waived else ''}"
        if result.reported_bytes is not None and result.finding is not Finding.INCONCLUSIVE:
            words += f" {size(result.reported_bytes)}"
        lines.append(Text(f"{group.ranks}: {words}" if group.ranks else words, STYLES[result.checks[0].outcome]))
    return Text("\n").join(lines)


def _row(case: str, cells: dict[str, list[Fold]], tools: list[str]) -> list[Text]:
    lost = "\n".join(unreturned(group.first) for group in next(iter(cells.values()))[:MAX_FOLDS])
    return [Text(visible(case)), Text(lost), *(_cell(cells.get(tool, [])) for tool in tools)]


def print_matrix(console: Console, report: Report) -> None:
    tools = tool_labels(report)
    folds = fold(report.results)
    reasons: dict[tuple[Outcome, str], list[str]] = {}
    for group in folds:
        result, check = group.first, group.first.checks[0]
        needs_words = check.outcome is Outcome.FAILURE and "baseline" in check.message
        if needs_words or check.outcome is Outcome.ERROR or result.finding is Finding.SKIPPED:
            reasons.setdefault((check.outcome, check.message), []).append(f"{result.case} {group.ranks}".strip())
    ran = {
        key: cells
        for key, cells in matrix(folds).items()
        if any(group.first.finding is not Finding.SKIPPED for group in next(iter(cells.values())))
    }
    for first in range(0, len(tools) if ran else 0, TOOLS_IN_A_TABLE):
        some = tools[first : first + TOOLS_IN_A_TABLE]
        rows = [_row(case, cells, some) for (case, _), cells in ran.items()]
        _print_table(console, ["case", "lost or retained", *(f"{tool}\nfinding, reported" for tool in some)], rows)
    for (outcome, message), cases in reasons.items():
        names = list(dict.fromkeys(cases))
        which = ", ".join(names) if len(names) <= 3 else first_and_more(names)
        say(console, f"{WORDS[outcome]} {which}: {message}", STYLES[outcome])
    totals = [
        [Text(visible(tool)), *(Text(str(row[f])) for f in reversed(Finding))] for tool, row in counts(report).items()
    ]
    if ran:
        _print_table(console, ["tool", *reversed(Finding)], totals)
