"""Markdown: a summary for a CI job page, and the whole matrix for the docs."""

import re
from collections.abc import Callable, Iterable, Sequence

from ..model.results import MATRIX_HEADING, TOOL_WRONG, TROUBLE, Finding, Report
from ..model.units import first_and_more, plural, size
from .bugs import Bug, distinct_bugs
from .items import findings, group_items, peak_lines
from .scopes import tally
from .text import (
    Fold,
    audit_names,
    counts,
    crash_headline,
    device_lines,
    figures,
    fold,
    matrix,
    title,
    tool_labels,
    unreturned,
    visible,
)

MAX_ROWS = 200


def escape(text: str) -> str:
    text = visible(" ".join(text.split())).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$@#]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)", r"\\\g<0>", text)


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{visible(text).rstrip()}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells must be escaped already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def counts_table(report: Report) -> str:
    columns = list(reversed(Finding))
    blind = {result.tool_label for result in report.results if result.tool_blind}
    rows = (
        [escape(tool) + (" (blind)" if tool in blind else ""), *(str(row[finding]) for finding in columns)]
        for tool, row in counts(report).items()
    )
    return table(["Tool", *columns], rows)


def bugs_table(bugs: Sequence[Bug], shown_by: Callable[[Bug], str]) -> str:
    rows = (
        [*map(escape, (bug.title, bug.first_affected, bug.last_affected, bug.history)), shown_by(bug)] for bug in bugs
    )
    return table(["Bug", "First affected", "Last affected", "History", "Shown by"], rows)


def first_of(cases: Sequence[str]) -> str:
    return first_and_more(map(escape, cases))


def _bullet(line: str) -> str:
    """Nested as deeply as the line is indented."""
    return f"{line[: len(line) - len(line.lstrip())]}- {escape(line)}"


def _audit_section(group: Fold, heading: str) -> str:
    result = group.first
    lines = [f"- **{check.subject}, {check.outcome}:** {escape(check.message)}" for check in result.checks]
    lines += map(_bullet, device_lines(result))
    for items in group_items(findings(result))[:10]:
        lines += [_bullet(items.headline), *(_bullet(f"  {line}") for line in items.callers(10))]
    if tests := tally(result):
        failed = (f"  {scope.name}: {scope.message}" for scope in result.failed_scopes[:MAX_ROWS])
        lines += [_bullet(tests), *map(_bullet, failed)]
    if result.peak_paths:
        lines += ["- at the peak:", *(_bullet(f"  {line}") for line in peak_lines(result, 3))]
    lines += [_bullet(f"note: {note}") for note in result.notes]
    return f"## {escape(heading)}\n\nFigures: {figures(result)}.\n\n" + "\n".join(lines)


def render_summary(report: Report) -> str:
    parts, groups = [f"# {escape(title(report))}"], fold(report.results)
    if report.mode == "audit":
        groups.sort(key=lambda group: not group.troubled)
        if headline := crash_headline(report):
            parts.append(escape(headline))
        names = audit_names(report)
        parts += (_audit_section(group, group.heading(names)) for group in groups[:MAX_ROWS])
    else:
        groups = [group for group in groups if group.first.checks[0].outcome in TROUBLE]
        rows = [
            [
                escape(f"{group.first.case} {group.ranks}"),
                escape(group.first.tool_label),
                escape(group.first.checks[0].message[:300]),
            ]
            for group in groups[:MAX_ROWS]
        ]
        parts += [counts_table(report), *([table(["Case", "Tool", "Finding"], rows)] if rows else [])]
    if len(groups) > MAX_ROWS:
        parts.append(f"{plural(len(groups) - MAX_ROWS, 'more line')} in report.html.")
    return "\n\n".join([*parts, *map(escape, [*report.notes, *report.input_errors])]) + "\n"


def _matrix_cell(groups: list[Fold]) -> str:
    found = dict.fromkeys(group.first.finding for group in groups)
    if len(groups) == 1 and groups[0].first.finding is Finding.PARTIAL:
        return f"**partial** ({size(groups[0].first.reported_bytes)})"
    return ", ".join(f"**{f}**" if f in TOOL_WRONG else str(f) for f in found)


def render_matrix(report: Report) -> str:
    tools = tool_labels(report)
    claims = {note.case: note.claim for note in report.cases}
    families: dict[str, dict[tuple[str, int], dict[str, list[Fold]]]] = {}
    for key, cells in matrix(fold(report.results)).items():
        families.setdefault(key[0].partition("/")[0], {})[key] = cells
    environment = report.environment
    parts = [
        MATRIX_HEADING,
        escape(f"Measured on {environment.date}: {environment.summary}, {environment.system}.")
        + " Generated by `leakcov report --recorded --matrix docs/matrix.md`."
        " [Concepts](concepts.md) explains the words. The counts are of results, one for each case and rank."
        " An empty cell was not run.",
        counts_table(report),
    ]
    if bugs := distinct_bugs(report.results):
        parts += ["## The distinct bugs, by release", bugs_table(bugs, lambda bug: first_of(bug.cases))]
    header = ["Case", "Lost or retained", *(escape(tool.removeprefix("compute-sanitizer ")) for tool in tools)]
    for family, rows in families.items():
        lines = []
        for (case, world_size), cells in rows.items():
            name = escape(case.partition("/")[2] or case) + (f", {world_size} ranks" if world_size > 1 else "")
            lost = dict.fromkeys(unreturned(group.first) for group in next(iter(cells.values())))
            lines.append(
                [f"{name}: {escape(claims[case])}", "; ".join(lost), *(_matrix_cell(cells.get(t, [])) for t in tools)]
            )
        parts += [f"## {escape(family)}", table(header, lines)]
    return "\n\n".join(parts) + "\n"
