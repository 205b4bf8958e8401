"""The distinct bugs of a run, and the releases that have each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ..model.results import FLAGGED, PASSING, Fault, FaultKind, Result

_TITLES: dict[FaultKind, str] = {
    "array-size": "A CUDA array's elements are counted, and not its bytes",
    "vmm": "A VMM allocation is missed unless it has an accessible mapping",
    "abrupt-exit": "Nothing is reported when a process ends without its exit handlers",
    "arena": "A lost block of an arena, or the arena around one, is not reported",
    "missed": "A block from {} is missed",
    "false-alarm": "Memory that is not lost is reported, in {}",
    "crash": "A program that runs alone fails under the tool, in {}",
    "tool-crash": "The tool's own process crashes",
    "hang": "The tool does not end in time, in {}",
    "blind": "Even a plain leak is missed on this GPU",
    "cycle": "Memory that the driver loses with each object made and destroyed is not checked",
    "reserve": "Local memory and the device heap's reserve are not checked",
    "inside-pool": "What piles up or is lost inside a pool is not checked",
    "handles": "Handles that are never destroyed are not checked",
    "shared": "Memory that an export or an import keeps is not checked",
    "cache": "Memory that pools and the driver keep for reuse is not checked",
    "growth": "Blocks that pile up and are freed at exit are not checked",
    "host-growth": "Growth of host memory is not checked",
    "unexplained": "Memory is gone that no call explains",
}
"""Wrong answers come first, and then what the tool does not check."""


def version_key(result: Result) -> tuple[object, ...]:
    return result.tool, [int(part) for part in re.findall(r"\d+", result.tool_version or "")]


@dataclass(frozen=True)
class Release:
    name: str
    is_affected: bool


@dataclass(frozen=True)
class Bug:
    fault: Fault
    shown_by: Sequence[Result]
    results: Sequence[Result]
    """Of the same cases, under every tool."""

    @property
    def title(self) -> str:
        return _TITLES[self.fault.kind].format(self.fault.where)

    @cached_property
    def cases(self) -> list[str]:
        return list(dict.fromkeys(result.case for result in self.shown_by))

    @cached_property
    def releases(self) -> list[Release]:
        """Those that gave a verdict on one of its cases, oldest first. A blind one says nothing of any other bug."""
        tools, affected = {result.tool for result in self.shown_by}, {result.tool_label for result in self.shown_by}
        judged = (r for r in self.results if r.finding in FLAGGED | PASSING and not (r.tool_blind or r.tool_variant))
        telling = sorted((r for r in (*self.shown_by, *judged) if r.tool in tools), key=version_key)
        plain = [result for result in telling if not result.tool_variant] or telling
        prefix = f"{plain[0].tool} " if len(tools) == 1 else ""
        labels = dict.fromkeys(result.tool_label for result in plain)
        return [Release(label.removeprefix(prefix), label in affected) for label in labels]

    @property
    def first_affected(self) -> str:
        return next((release.name for release in self.releases if release.is_affected), "only a variant")

    @property
    def last_affected(self) -> str:
        return next((release.name for release in reversed(self.releases) if release.is_affected), "only a variant")

    @property
    def history(self) -> str:
        changes = [
            f"{'appeared' if later.is_affected else 'mended'} after {earlier.name}, by {later.name}"
            for earlier, later in pairwise(self.releases)
            if earlier.is_affected != later.is_affected
        ]
        if len(changes) > 2:
            affected = sum(release.is_affected for release in self.releases)
            return f"it comes and goes: seen under {affected} of {len(self.releases)} releases"
        if changes or not self.releases[0].is_affected:
            return "; ".join(changes) or "only with a variant"
        return f"in all {len(self.releases)} releases that gave a verdict" if self.releases[1:] else "one release tried"


def gravest_first(fault: Fault) -> tuple[int, str]:
    return list(_TITLES).index(fault.kind), fault.where


def distinct_bugs(results: Iterable[Result]) -> list[Bug]:
    by_job: dict[tuple[str, int], list[Result]] = defaultdict(list)
    by_fault: dict[Fault, list[Result]] = defaultdict(list)
    for result in results:
        by_job[result.case, result.world_size].append(result)
        if result.fault:
            by_fault[result.fault].append(result)
    bugs = []
    for fault in sorted(by_fault, key=gravest_first):
        jobs = dict.fromkeys((result.case, result.world_size) for result in by_fault[fault])
        bugs.append(Bug(fault, by_fault[fault], [result for job in jobs for result in by_job[job]]))
    return bugs
