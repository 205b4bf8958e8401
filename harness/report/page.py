"""report.html: one file that works offline."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import jinja2
import pygal
from markupsafe import Markup

from ..model.results import CaseNote, Finding, Report, Sample
from ..model.units import MIB, size
from . import items, text
from .text import Fold

MAX_FOLDS = 64
MAX_POINTS = 96
TEMPLATES = Path(__file__).with_name("templates")


@dataclass
class Row:
    note: CaseNote
    cells: dict[str, list[tuple[int, Fold]]] = field(default_factory=dict)
    hidden: int = 0

    @property
    def folds(self) -> list[Fold]:
        return [group for cell in self.cells.values() for _, group in cell]


def _series(samples: Sequence[Sample], name: str) -> list[tuple[float, float]]:
    """As steps, keeping the extremes of each stretch where there are too many points."""
    points = [(s.seconds, value / MIB) for s in samples if (value := getattr(s, name)) is not None]
    stride = -(-len(points) // (MAX_POINTS // 2)) or 1
    stretches = (points[at : at + stride] for at in range(0, len(points), stride))
    kept = sorted(
        {pick(stretch, key=lambda p: p[1]) for stretch in stretches for pick in (min, max)} | set(points[-1:])
    )
    steps: list[tuple[float, float]] = []
    for seconds, value in kept:
        steps += [(seconds, steps[-1][1])] if steps and steps[-1][1] != value else []
        steps.append((seconds, value))
    return steps


def plot(samples: Sequence[Sample]) -> Markup:
    """The chart holds numbers and fixed words only. The page's style sheet colours it."""
    chart = pygal.XY(
        width=720,
        height=240,
        show_dots=False,
        show_legend=False,
        js=[],
        css=[],
        disable_xml_declaration=True,
        x_title="seconds",
        y_title="MiB",
        include_x_axis=True,
        margin=8,
        max_scale=6,
        min_scale=2,
        no_prefix=True,
        explicit_size=False,
    )
    for name in ("measured_bytes", "ledger_bytes", "host_bytes"):
        chart.add(name, _series(samples, name))
    svg = re.sub(
        r"<defs>.*?</defs>|<!--.*?-->|<title>.*?</title>| id=\"[^\"]*\"",
        "",
        chart.render(is_unicode=True),
        flags=re.DOTALL,
    )
    return Markup(re.sub(r"(\.\d)\d+(?=[^<>]*>)", r"\1", svg))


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


@cache
def page_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: text.visible(value) if type(value) is str else value,
    )
    environment.filters |= {"size": size, "shell": shlex.join}
    return environment.get_template("page.html")


def render_page(report: Report) -> str:
    return page_template().render(
        report=report,
        text=text,
        items=items,
        rows=_rows(report),
        tools=text.tool_labels(report),
        findings=list(reversed(Finding)),
        plots={key: plot(samples) for key, samples in report.timelines.items()},
        style=Markup((TEMPLATES / "page.css").read_text(encoding="utf-8")),
        script=Markup((TEMPLATES / "page.js").read_text(encoding="utf-8")),
    )
