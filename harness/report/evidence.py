"""The files of an evidence bundle: what a tool's maintainer needs, without leakcov."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ..model.machine import Environment
from ..model.manifest import Job
from ..model.results import FLAGGED, TOOL_WRONG, Finding, Item, ItemClass, Result
from ..model.units import size
from . import markdown
from .items import group_items, notable
from .text import fold

TEMPLATES = Path(__file__).with_name("templates")


def is_evidence(result: Result) -> bool:
    return result.finding in FLAGGED or result.tool_crashed


@dataclass(frozen=True)
class Source:
    name: str
    text: str


@dataclass(frozen=True)
class Subject:
    """One job's results under every tool."""

    job: Job
    environment: Environment
    results: Sequence[Result]
    repeats: Sequence[Result]
    """The same job's results in other runs."""
    source: Source | None
    logs: Mapping[tuple[str, int], str]
    """By tool label and rank."""

    @property
    def lead(self) -> Result:
        """A miss by a tool that can see says most, and the newest version most of all."""
        return max(
            filter(is_evidence, self.results),
            key=lambda r: (
                not r.tool_blind,
                r.finding in TOOL_WRONG,
                r.finding in FLAGGED,
                not r.tool_variant,
                [int(part) for part in re.findall(r"\d+", r.tool_version or "")],
            ),
        )


def one_file(source: Path) -> Source:
    """The reproducer, with the headers of its own that it includes written into it."""

    def inline(match: re.Match[str]) -> str:
        header = source.parent / match[1]
        return (
            header.read_text(errors="replace").rstrip() + f"\n#line {text.count(chr(10), 0, match.start()) + 2}"
            if header.is_file()
            else match[0]
        )

    text = source.read_text(errors="replace")
    return Source(source.name, re.sub(r'^#include "(.+?)"$', inline, text, flags=re.MULTILINE))


def _nature(result: Result) -> str:
    if result.finding is Finding.INCONCLUSIVE:
        return "The program runs to its end alone, and fails only under the tool. No missed leak is claimed."
    if result.finding is Finding.FALSE_ALARM:
        return "This breaks the tool's documented promise: it reports memory that the driver confirmed as freed."
    if result.finding is Finding.BLIND_SPOT:
        driver = any(
            item.kind in ("cycle", "local-memory", "driver-cache", "pool-cache", "graph-cache", "device-heap")
            for item in result.items
            if item.item_class is not ItemClass.OVERHEAD
        )
        whose = "driver behaviour" if driver else "outside what the tool checks"
        return f"This is {whose}, not a broken promise: the leak check covers allocations that are never freed."
    verdict = "This breaks the tool's documented promise" if result.promised else "This breaks no documented promise"
    return f"{verdict}: {result.promise}."


def _version_rows(subject: Subject) -> list[list[str]]:
    runs, agreeing = Counter[object](), Counter[object]()
    for result in (*subject.results, *subject.repeats):
        runs[result.key] += 1
        agreeing[result.key, result.finding] += 1
    rows = []
    for group in fold(subject.results):
        result = group.first
        finding = f"{result.finding}{' (blind on this GPU)' if result.tool_blind else ''}"
        finding += ", crashed under the tool" if result.tool_crashed else ""
        affected = "yes" if is_evidence(result) else "unknown" if result.finding is Finding.INCONCLUSIVE else "no"
        cells = [
            f"{result.tool_label} {group.ranks}",
            affected,
            finding,
            size(result.reported_bytes),
            size(result.unreturned_bytes),
        ]
        rows.append(
            [*map(markdown.escape, cells), f"{agreeing[result.key, result.finding]} of {runs[result.key]} runs"]
        )
    return rows[:100]


def _unseen_by_the_meter(items: Sequence[Item]) -> int:
    return sum(
        item.bytes for item in items if item.space != "device" or item.kind in ("hidden", "heap-block") or item.released
    )


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"md": markdown.escape, "fenced": markdown.fenced, "quote": shlex.quote, "words": shlex.join}
    return environment.get_template(name)


def render_bundle(subject: Subject) -> dict[str, str]:
    """File names and contents, apart from the raw logs."""
    lead, job = subject.lead, subject.job
    header = ["Tool", "Affected", "Finding", "Reported", "Lost", "Same finding in"]
    values = {
        "subject": subject,
        "lead": lead,
        "job": job,
        "environment": subject.environment,
        "nature": _nature(lead),
        "versions": markdown.table(header, _version_rows(subject)),
        "size": size,
        "log": "\n".join(subject.logs.get((lead.tool_label, lead.rank), "").splitlines()[-40:]),
        "items": [(group.headline, group.first.cause) for group in group_items(notable(lead))[:20]],
        "unseen": _unseen_by_the_meter(notable(lead)),
        "needs": job.case.needs if job.case else (),
    }
    files = {"report.md": _template("evidence.md").render(values)}
    if subject.source and job.case:
        files[subject.source.name] = subject.source.text
        files["reproduce.sh"] = _template("reproduce.sh").render(values)
    return files
