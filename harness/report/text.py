"""Wording and folding that all reports share."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from ..model.machine import Seat
from ..model.results import LOST, TROUBLE, Finding, ItemClass, Outcome, ProgramVerdict, Report, Result, Subject
from ..model.units import PAGE, rank_list, size
from .advice import access_line
from .items import item_lines, notable, peak_lines

MAX_ITEMS = 20

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def visible(text: str) -> str:
    """Spell out what would steer a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


@dataclass(frozen=True)
class Fold:
    """Ranks with the same finding and the same stacks."""

    results: list[Result]

    @cached_property
    def first(self) -> Result:
        """The rank that speaks for all: the first of those with the highest peak."""
        return max(self.results, key=lambda result: result.peak_bytes or 0)

    @property
    def ranks(self) -> str:
        """Empty for a program of one rank."""
        if self.first.world_size == 1:
            return ""
        return f"{rank_list(result.rank for result in self.results)} of {self.first.world_size}"

    def heading(self, names: Mapping[str, str]) -> str:
        return ", ".join(filter(None, (names[self.first.case], self.ranks, self.first.tool and self.first.tool_label)))

    @property
    def passed(self) -> bool:
        return all(check.outcome is Outcome.PASSED for check in self.first.checks)

    @cached_property
    def troubled(self) -> bool:
        return self.first.worst_outcome in TROUBLE


def fold(results: Iterable[Result]) -> list[Fold]:
    groups: dict[object, list[Result]] = {}
    for result in results:
        groups.setdefault(result.signature, []).append(result)
    return [Fold(group) for group in groups.values()]


def audit_names(report: Report) -> dict[str, str]:
    """For each case, the name that the user gave it, or else its id."""
    return {result.case: result.case for result in report.results} | {n.case: n.claim for n in report.cases if n.claim}


def tool_labels(report: Report) -> list[str]:
    return list(dict.fromkeys(result.tool_label for result in report.results))


def matrix(groups: Iterable[Fold]) -> dict[tuple[str, int], dict[str, list[Fold]]]:
    """A row for each case and world size, and in it a cell for each tool."""
    rows: dict[tuple[str, int], dict[str, list[Fold]]] = {}
    for group in groups:
        result = group.first
        rows.setdefault((result.case, result.world_size), {}).setdefault(result.tool_label, []).append(group)
    return rows


def counts(report: Report) -> dict[str, Counter[Finding]]:
    """For each tool, how many results have each finding. Jobs that not every tool ran are counted apart."""
    tools: dict[tuple[str, int], set[str]] = {}
    for result in report.results:
        tools.setdefault((result.case, result.world_size), set()).add(result.tool_label)
    everyone = set().union(*tools.values())
    comparable = everyone in tools.values()
    table: dict[str, Counter[Finding]] = {}
    for result in report.results:
        apart = comparable and tools[result.case, result.world_size] != everyone
        if result.finding:
            label = f"{result.tool_label}, further runs" if apart else result.tool_label
            table.setdefault(label, Counter())[result.finding] += 1
    return table


def title(report: Report) -> str:
    environment = report.environment
    if report.unfinished:
        return "UNFINISHED audit, as it stood when this report was made"
    if report.recorded:
        return f"RECORDING from {environment.date} ({environment.summary}), judged afresh; nothing ran here"
    return f"{'Audit' if report.mode == 'audit' else 'Leak coverage'}: {environment.summary}"


def crash_headline(report: Report) -> str | None:
    """For an audit that only the tool's own crash keeps from passing."""
    crashed = [result for result in report.results if result.tool_crashed]
    if (
        report.mode != "audit"
        or not crashed
        or any(result.program is not ProgramVerdict.OK for result in report.results)
    ):
        return None
    return f"The program passed, but {crashed[0].tool_label} crashed on it. Audit it without --tool."


def gpu_and_host(on_gpu: int | None, on_host: int) -> str:
    """The two are never added up."""
    if not on_host:
        return size(on_gpu)
    return f"{size(on_gpu)}, and {size(on_host)} on the host" if on_gpu else f"{size(on_host)} on the host"


def unreturned(result: Result) -> str:
    """All that a leak checker might have spoken of."""
    return gpu_and_host(result.unreturned_bytes, result.on_host(*LOST, ItemClass.RETAINED))


def figures(result: Result) -> str:
    """Leaks and growth is for the verdict and the items to say."""
    together = f" in {len(result.processes)} processes together" if result.processes else ""
    if len(result.devices) > 1:
        fullest = max(device.peak_bytes or 0 for device in result.devices)
        together = f" on {len(result.devices)} GPUs together" + (f", at most {size(fullest)} on one" if fullest else "")
    parts = (
        result.peak_bytes is not None and f"peak {size(result.peak_bytes)}{together}",
        result.tool and f"reported by the tool {size(result.reported_bytes)}",
        abs(result.unexplained_bytes or 0) > PAGE and f"unexplained {size(result.unexplained_bytes)}",
    )
    return ", ".join(part for part in parts if part) or "no figures"


def device_lines(result: Result) -> list[str]:
    """One for each GPU, where there are several."""
    return [
        f"GPU {device.ordinal} ({device.name}, {device.uuid}): peak {size(device.peak_bytes)},"
        f" never freed {size(device.leaked_bytes)}"
        for device in (result.devices if len(result.devices) > 1 else ())
    ]


def explanation(result: Result, subject: Subject, repeat: list[str]) -> str:
    """All that someone needs to act on a check. A failure of the program names only what it blames."""
    blamed = [item for item in result.items if item.blamed and subject == "program"]
    details = peak_lines(result, MAX_ITEMS) if subject == "peak" else item_lines(blamed or notable(result))
    lines = [figures(result), *device_lines(result), *details]
    lines += [f"Memory error: {access_line(access)}" for access in result.memory_errors[:MAX_ITEMS]]
    lines += [f"Note: {note}" for note in result.notes]
    if result.promise:
        lines.append(f"Promised: {'yes' if result.promised else 'no'}; {result.promise}")
    return "\n".join([*lines, *([f"Repeat: {shlex.join(repeat)}"] if repeat else [])])


def seating(preflight: Iterable[Seat]) -> list[str]:
    groups: dict[tuple[str, str | None], list[int]] = {}
    for seat in preflight:
        groups.setdefault((seat.host, seat.gpu), []).append(seat.rank)
    return [f"{rank_list(ranks)} on {host}, {gpu or 'no GPU'}" for (host, gpu), ranks in groups.items()]
