"""report.html: one file that works offline. Its script draws the charts, the flame graphs and the long table."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from ..model.results import WORST_FIRST, CaseNote, Finding, Report
from ..model.units import size
from . import items, scopes, text, verdict
from .bugs import distinct_bugs
from .sheets import Sheet, figures_of, flames_of, sheets_of
from .text import Fold

MAX_FOLDS = 64
"""In one cell of the matrix."""
MAX_SHEETS = 200
"""An audit's other results are rows of its table only."""
TEMPLATES = Path(__file__).with_name("templates")


@dataclass
class Row:
    note: CaseNote
    cells: dict[str, list[tuple[int, Fold]]] = field(default_factory=dict)
    hidden: int = 0

    @property
    def folds(self) -> list[Fold]:
        return [group for cell in self.cells.values() for _, group in cell]


def _rows(report: Report) -> list[Row]:
    rows = {(note.case, note.world_size): Row(note) for note in report.cases}
    groups = text.fold(report.results)
    for number, group in sorted(enumerate(groups), key=lambda entry: (len(entry[1].results) > 1, entry[0])):
        row = rows[group.first.case, group.first.world_size]
        cell = row.cells.setdefault(group.first.tool_label, [])
        if len(cell) < MAX_FOLDS:
            cell.append((number, group))
        else:
            row.hidden += len(group.results)
    return list(rows.values())


def _table(sheets: Sequence[Sheet], names: dict[str, str]) -> Iterator[tuple[object, ...]]:
    """As table.js expects: sheet, name, kind, where, outcome, lost, peak, message, explanation."""
    listed: set[object] = set()
    for number, (result, place, outcome) in enumerate(sheets):
        sheet = number if len(sheets) > 1 and number < MAX_SHEETS else None
        where = ", ".join(filter(None, (place, result.tool and result.tool_label, result.gpu_uuid)))
        if len(sheets) > 1:
            message = next((check.message for check in result.checks if check.outcome is outcome), "")
            kind = "ranks" if "rank" in place else "program"
            yield sheet, names[result.case], kind, where, outcome, result.lost_bytes, result.peak_bytes, message, ""
        if (result.case, result.rank) not in listed:  # each tool's result, and each process's sheet, repeats them
            listed.add((result.case, result.rank))
            for scope in result.scopes:
                where = scope.process or place
                figures = scope.outcome, scope.lost_bytes, scope.peak_bytes
                yield None, scope.name, scope.kind, where, *figures, scope.message, scopes.explain_scope(scope)


def _as_script_data(data: object) -> Markup:
    """No text in it can end the script element, or steer how other text is shown."""

    def tamed(value: object) -> object:
        if isinstance(value, dict):
            return {key: tamed(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(tamed, value))
        return text.visible(value) if isinstance(value, str) else value

    return Markup(msgspec.json.encode(tamed(msgspec.to_builtins(data))).decode().replace("<", "\\u003c"))


@cache
def page_template(mode: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: text.visible(value) if type(value) is str else value,
    )
    environment.filters |= {"size": size, "shell": shlex.join, "unreturned": text.unreturned}
    environment.globals |= {
        "text": text,
        "items": items,
        "scopes": scopes,
        "verdict": verdict,
        "figures_of": figures_of,
    }
    for shared in ("page.html", "parts.html"):
        environment.get_template(shared)
    return environment.get_template(f"{mode}.html")


def _read(*names: str) -> Markup:
    return Markup("".join((TEMPLATES / name).read_text(encoding="utf-8") for name in names))


def _for_audit(report: Report) -> dict[str, object]:
    opening, groups = verdict.opening_of(report), text.fold(report.results)

    def worst_first(sheet: Sheet) -> tuple[object, ...]:
        has_the_fix = opening.fix is not None and any(item is opening.fix.first for item in sheet.result.items)
        return not has_the_fix, sheet.result is not opening.result, WORST_FIRST.index(sheet.outcome)

    groups.sort(key=lambda group: len(group.results))
    every = sorted((sheet for group in groups for sheet in sheets_of(group)), key=worst_first)
    sheets, names = every[:MAX_SHEETS], text.audit_names(report)
    keys = {sheet.result.timeline for sheet in sheets}
    data = {
        "timelines": {key: samples for key, samples in report.timelines.items() if key in keys},
        "charts": {key: chart for key, chart in report.charts.items() if key in keys},
        "flames": [flames_of(sheet.result) for sheet in sheets],
        "table": list(_table(every, names)),
    }
    return {
        "opening": opening,
        "sheets": sheets,
        "notes": {(note.case, note.world_size): note for note in report.cases},
        "has_table": bool(data["table"]),
        "data": _as_script_data(data),
        "script": _read("page.js", "chart.js", "flame.js", "table.js", "audit.js"),
    }


def _counts(rows: Sequence[Row]) -> dict[str, Counter[Finding | None]]:
    """Of rows, so that each count is what the filters show."""
    counts: dict[str, Counter[Finding | None]] = defaultdict(Counter)
    for row in rows:
        for tool, cell in row.cells.items():
            counts[tool].update({group.first.finding for _, group in cell})
    return counts


def _for_cases(report: Report) -> dict[str, object]:
    rows = _rows(report)
    return {
        "rows": rows,
        "counts": _counts(rows),
        "bugs": distinct_bugs(report.results),
        "tools": text.tool_labels(report),
        "findings": list(reversed(Finding)),
        "data": _as_script_data({"timelines": report.timelines, "charts": {}}),
        "script": _read("page.js", "chart.js", "run.js"),
    }


def render_page(report: Report) -> str:
    particular = _for_audit(report) if report.mode == "audit" else _for_cases(report)
    return page_template(report.mode).render(report=report, style=_read("page.css"), **particular)
