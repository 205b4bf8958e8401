"""The files of an evidence bundle: what whoever can mend a fault needs, without leakcov."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from ..model.cases import language_of
from ..model.machine import Environment, ToolBuild
from ..model.manifest import Job
from ..model.records import PARTS
from ..model.results import Finding, ItemClass, ItemResult, Result
from ..model.units import plural, size
from . import markdown
from .bugs import Bug, gravest_first, version_key
from .items import ItemGroup, group_items, notable
from .stories import Party
from .text import fold, unreturned

TEMPLATES = Path(__file__).with_name("templates")
MAX_ITEMS = 10

_ASYNC_AND_MAPPED = "Updates in 2022.2", "add leak checks for asynchronous allocations and for mapped (VMM) memory"
_RELEASE_NOTES = {"vmm": _ASYNC_AND_MAPPED, "pooled": _ASYNC_AND_MAPPED, "graph": _ASYNC_AND_MAPPED}
_NO_RESET = "Updates in 2021.3", "say that a program need not call cudaDeviceReset for its leaks to be reported"
_IN_PLAIN_WORDS: dict[Finding | None, str] = {
    Finding.MISSED: "the leak was missed",
    Finding.PARTIAL: "a part was reported",
    Finding.FALSE_ALARM: "freed memory was reported",
    Finding.BLIND_SPOT: "the loss was not reported",
    Finding.DETECTED: "the report was right",
    Finding.CLEAN: "the report was right",
    Finding.INCONCLUSIVE: "it could not be told",
    Finding.SKIPPED: "it was not run",
    None: "no tool was run",
}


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
    output: str
    """The program's, where it failed under the tool."""
    logs: Mapping[tuple[str, int], str]
    """By tool label and rank."""

    @property
    def lead(self) -> Result:
        """The newest release that shows the bug, on the first rank that does."""
        shown = (result for result in self.results if result.fault == self.bug.fault)
        return max(shown, key=lambda result: (not result.tool_variant, version_key(result), -result.rank))

    @property
    def party(self) -> Party:
        return self.bug.story.party

    @property
    def tool(self) -> ToolBuild | None:
        """A fault of the driver or of a library shows without one."""
        tools = self.tools if self.party in (Party.TOOL, Party.NOBODY) else ()
        return next((tool for tool in tools if tool.label == self.lead.tool_label), None)

    @property
    def items(self) -> list[ItemGroup]:
        """Those that the fault is about."""
        return group_items(item for item in self.lead.items if item.overlooked)[:MAX_ITEMS]

    @property
    def claim(self) -> str:
        """What the program does, in its author's words. A source without a case file has none."""
        is_bare = self.job.case_file and language_of(Path(self.job.case_file))
        return self.job.case.claim if self.job.case and not is_bare else ""

    @property
    def title(self) -> str:
        library = next((group.first.library for group in self.items), None)
        heads = {Party.TOOL: self.lead.tool, Party.DRIVER: "CUDA driver", Party.LIBRARY: f"NVIDIA {library}"}
        needs_the_program = self.bug.fault.kind in ("false-alarm", "crash", "tool-crash", "hang")
        program = f". {self.claim.removesuffix('.')}" if needs_the_program and self.claim else ""
        return f"{heads.get(self.party, 'Nothing to file')}: {self.bug.story.title}{program}"

    @property
    def workarounds(self) -> list[str]:
        own, releases = self.bug.story.workaround, self.bug.releases
        if self.party is Party.TOOL and releases and not releases[-1].is_affected:
            return [f"Upgrade: {releases[-1].name} did not show it"]
        return [own] if own else list(dict.fromkeys(filter(None, (group.first.remedy for group in self.items))))

    @property
    def launcher(self) -> list[str]:
        """A plain one stands in where the run does not say."""
        job = self.job
        is_launched = job.world_size > 1 or bool(job.case and "mpi" in job.case.needs)
        return job.launcher or (["mpirun", "-n", str(job.world_size)] if is_launched else [])

    @property
    def build_commands(self) -> list[list[str]]:
        job = self.job
        if not (job.case and job.compile_command and self.sources):
            return []
        plugin = [*job.compile_command, "-DPLUGIN", "-shared", "-fPIC", "-o", "reproducer.so"]
        commands = [*job.compile_first, [*job.compile_command, "-o", "reproducer"]]
        return [*commands, plugin] if "plugin" in job.case.needs else commands

    @property
    def program(self) -> list[str]:
        """Empty where the bundle does not hold it."""
        if not self.sources:
            return []
        return ["./reproducer"] if self.job.compile_command else ["python3", f"./{self.sources[0]}"]


def _release_notes(lead: Result) -> list[tuple[str, str]]:
    if lead.tool != "compute-sanitizer" or not lead.promised:
        return []
    kinds = (item.kind for item in lead.items if item.item_class is ItemClass.LEAK)
    return list(dict.fromkeys([*filter(None, map(_RELEASE_NOTES.get, kinds)), _NO_RESET]))


def _figures(subject: Subject) -> str:
    """Of each rank, beside the control's."""
    programs = {"The reproducer": subject.results, "The control": subject.control.results if subject.control else ()}
    rows = []
    for name, results in programs.items():
        for group in fold(result for result in results if result.tool_label == subject.lead.tool_label)[:100]:
            reported = [size(group.first.reported_bytes)] if subject.tool else []
            rows.append(list(map(markdown.escape, (f"{name} {group.ranks}", *reported, unreturned(group.first)))))
    return markdown.table(["Program", *(["Reported by the tool"] if subject.tool else []), "Not given back"], rows)


def _as_sentence(text: str) -> str:
    return markdown.escape(f"{text[:1].upper()}{text[1:].removesuffix('.')}.")


def _version_rows(subject: Subject) -> list[list[str]]:
    runs, agreeing = Counter[object](), Counter[object]()
    for result in (*subject.results, *subject.repeats):
        runs[result.key] += 1
        agreeing[result.key, result.finding] += 1
    rows = []
    for group in sorted(fold(subject.results), key=lambda group: version_key(group.first)):
        result = group.first
        finding = "the run failed under the tool" if result.tool_crashed else _IN_PLAIN_WORDS[result.finding]
        finding = "it sees no leak at all on this GPU" if result.tool_blind else finding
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


def _unseen_by_the_meter(items: Sequence[ItemResult]) -> int:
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
    environment.filters |= {"md": markdown.escape, "fenced": markdown.fenced, "sentence": _as_sentence}
    environment.filters |= {"quote": shlex.quote, "words": shlex.join, "size": size}
    return environment.get_template(name)


def _as_run(subject: Subject) -> list[list[str]]:
    """The command lines, as a person would type them."""
    case, tool = subject.job.case, subject.tool
    settings = ["env", *map("=".join, case.environment.items())] if case and case.environment else []
    program = [*(subject.program or ["PROGRAM"]), *(case.arguments if case else ())]
    start = [*settings, *subject.launcher]
    under_the_tool = [[*start, tool.name, *tool.options, *program]] if tool else []
    return [*subject.build_commands, [*start, *program], *under_the_tool]


def render_bundle(subject: Subject) -> dict[str, str]:
    """File names and contents, apart from the sources and the raw logs."""
    lead, job, control = subject.lead, subject.job, subject.control
    header = ["Tool", "Affected", "What happened", "Reported", "Not given back", "The same in"]
    values = {
        "subject": subject,
        "lead": lead,
        "job": job,
        "bug": subject.bug,
        "control": control.job.case if control else None,
        "environment": subject.environment,
        "others": plural(len(subject.bug.cases) - 1, "other program"),
        "story": subject.bug.story,
        "release_notes": _release_notes(lead),
        "figures": _figures(subject),
        "versions": markdown.table(header, _version_rows(subject)),
        "commands": "\n".join(map(shlex.join, _as_run(subject))),
        "library_folders": [word[2:] for word in job.compile_command if word.startswith("-L")],
        "log": "\n".join(subject.logs.get((lead.tool_label, lead.rank), "").splitlines()[-40:]),
        "on_the_heap": any(group.first.kind in ("host-growth", "host-heap") for group in subject.items),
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
    ordered = [bugs[fault] for fault in sorted(bugs, key=gravest_first)]
    parts = ["# The distinct bugs", f"Measured on {machine}."]
    if to_file := [bug for bug in ordered if bug.story.party is not Party.NOBODY]:
        parts += ["Each row is one cause, and so one report to file.", markdown.bugs_table(to_file, shown_by)]
    if explained := [[markdown.escape(bug.title), shown_by(bug)] for bug in ordered if bug not in to_file]:
        parts += ["## Nothing to file", "Each of these has an explanation, and a remedy."]
        parts.append(markdown.table(["What happens", "Shown by"], explained))
    return "\n\n".join(parts) + "\n"
