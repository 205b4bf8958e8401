"""The files of an evidence bundle: what a tool's maintainer needs, without leakcov."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ..model.machine import Environment, ToolBuild
from ..model.manifest import Job
from ..model.records import PARTS
from ..model.results import FLAGGED, Finding, Item, ItemClass, Result
from ..model.units import size
from . import markdown
from .bugs import Bug, gravest_first, version_key
from .items import group_items, notable
from .text import fold, unreturned

TEMPLATES = Path(__file__).with_name("templates")

_ASYNC_AND_MAPPED = "Updates in 2022.2", "add leak checks for asynchronous allocations and for mapped (VMM) memory"
_RELEASE_NOTES = {"vmm": _ASYNC_AND_MAPPED, "pooled": _ASYNC_AND_MAPPED, "graph": _ASYNC_AND_MAPPED}
_NO_RESET = "Updates in 2021.3", "say that a program need not call cudaDeviceReset for its leaks to be reported"


def is_evidence(result: Result) -> bool:
    return result.finding in FLAGGED or result.tool_crashed


@dataclass(frozen=True)
class Control:
    """The correct sibling, which is the same program with other arguments."""

    job: Job
    results: Sequence[Result]


@dataclass(frozen=True)
class Subject:
    """One job's results under every tool."""

    job: Job
    bug: Bug
    environment: Environment
    tools: Sequence[ToolBuild]
    results: Sequence[Result]
    repeats: Sequence[Result]
    """The same job's results in other runs."""
    control: Control | None
    sources: Sequence[str]
    """The names of its files in the bundle."""
    logs: Mapping[tuple[str, int], str]
    """By tool label and rank."""

    @property
    def lead(self) -> Result:
        """The newest release that shows the bug, on the first rank that does."""
        shown = (result for result in self.results if result.fault == self.bug.fault)
        return max(shown, key=lambda result: (not result.tool_variant, version_key(result), -result.rank))

    @property
    def tool(self) -> ToolBuild:
        return next(tool for tool in self.tools if tool.label == self.lead.tool_label)

    @property
    def launcher(self) -> list[str]:
        """A run of the first release did not record it."""
        job = self.job
        is_launched = job.world_size > 1 or bool(job.case and "mpi" in job.case.needs)
        return job.launcher or (["mpirun", "-n", str(job.world_size)] if is_launched else [])

    @property
    def build_commands(self) -> list[list[str]]:
        job = self.job
        if not (job.case and job.compile_command and self.sources):
            return []
        plugin = [*job.compile_command, "-DPLUGIN", "-shared", "-fPIC", "-o", "reproducer.so"]
        return [
            *job.compile_first,
            [*job.compile_command, "-o", "reproducer"],
            *[plugin] * ("plugin" in job.case.needs),
        ]

    @property
    def program(self) -> list[str]:
        """Empty where the bundle does not hold it."""
        if not self.sources:
            return []
        return ["./reproducer"] if self.job.compile_command else ["python3", f"./{self.sources[0]}"]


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


def _release_notes(lead: Result) -> list[tuple[str, str]]:
    if lead.tool != "compute-sanitizer" or not lead.promised:
        return []
    kinds = (item.kind for item in lead.items if item.item_class is ItemClass.LEAK)
    return list(dict.fromkeys([*filter(None, map(_RELEASE_NOTES.get, kinds)), _NO_RESET]))


def _figures(results: Sequence[Result], tool: str, name: str) -> list[list[str]]:
    """Of each rank."""
    groups = fold([result for result in results if result.tool_label == tool])[:100]
    rows = (
        (
            f"{name} {group.ranks}",
            str(group.first.finding),
            size(group.first.reported_bytes),
            unreturned(group.first),
        )
        for group in groups
    )
    return [list(map(markdown.escape, row)) for row in rows]


def _version_rows(subject: Subject) -> list[list[str]]:
    runs, agreeing = Counter[object](), Counter[object]()
    for result in (*subject.results, *subject.repeats):
        runs[result.key] += 1
        agreeing[result.key, result.finding] += 1
    rows = []
    for group in sorted(fold(subject.results), key=lambda group: version_key(group.first)):
        result = group.first
        finding = f"{result.finding}{' (blind on this GPU)' if result.tool_blind else ''}"
        finding += ", crashed under the tool" if result.tool_crashed else ""
        cannot_tell = result.finding is Finding.INCONCLUSIVE or result.tool_blind
        affected = "yes" if result.fault == subject.bug.fault else "unknown" if cannot_tell else "no"
        cells = [
            f"{result.tool_label} {group.ranks}",
            affected,
            finding,
            size(result.reported_bytes),
            unreturned(result),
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


def _as_run(subject: Subject) -> list[list[str]]:
    """The command lines, as a person would type them."""
    case, tool = subject.job.case, subject.tool
    settings = ["env", *map("=".join, case.environment.items())] if case and case.environment else []
    program = [*(subject.program or ["PROGRAM"]), *(case.arguments if case else ())]
    start = [*settings, *subject.launcher]
    return [*subject.build_commands, [*start, *program], [*start, tool.name, *tool.options, *program]]


def render_bundle(subject: Subject) -> dict[str, str]:
    """File names and contents, apart from the sources and the raw logs."""
    lead, job, control = subject.lead, subject.job, subject.control
    figures = _figures(subject.results, lead.tool_label, "the reproducer")
    figures += _figures(control.results, lead.tool_label, "its control") if control else []
    header = ["Tool", "Affected", "Finding", "Reported", "Lost", "Same finding in"]
    values = {
        "subject": subject,
        "lead": lead,
        "job": job,
        "bug": subject.bug,
        "control": control.job.case if control else None,
        "environment": subject.environment,
        "nature": _nature(lead),
        "release_notes": _release_notes(lead),
        "figures": markdown.table(["Program", "Finding", "Reported", "Lost"], figures),
        "versions": markdown.table(header, _version_rows(subject)),
        "commands": "\n".join(map(shlex.join, _as_run(subject))),
        "library_folders": [word[2:] for word in job.compile_command if word.startswith("-L")],
        "size": size,
        "log": "\n".join(subject.logs.get((lead.tool_label, lead.rank), "").splitlines()[-40:]),
        "items": [(group.headline, group.first.cause) for group in group_items(notable(lead))[:20]],
        "unseen": _unseen_by_the_meter(notable(lead)),
        "in_pools": sum(item.bytes for item in notable(lead) if item.kind in (*PARTS, "tensor") and not item.released),
    }
    return {
        "report.md": _template("evidence.md").render(values),
        "reproduce.sh": _template("reproduce.sh").render(values),
    }


def render_index(bundles: Mapping[str, Subject]) -> str:
    """`bundles` has each one's subject under its folder's name."""
    bugs = {subject.bug.fault: subject.bug for subject in bundles.values()}

    def shown_by(bug: Bug) -> str:
        theirs = {name: subject.job.id for name, subject in bundles.items() if subject.bug.fault == bug.fault}
        links = ", ".join(f"[{markdown.escape(case)}]({name}/report.md)" for name, case in theirs.items())
        others = len(set(bug.cases) - set(theirs.values()))
        return links + (f", and {others} more with no bundle" if others else "")

    machine = markdown.escape(next(iter(bundles.values())).environment.summary)
    head = f"# The distinct bugs\n\nMeasured on {machine}. Each row is one cause, and so one report to file."
    return f"{head}\n\n{markdown.bugs_table([bugs[fault] for fault in sorted(bugs, key=gravest_first)], shown_by)}\n"
