"""The distinct bugs of a run, and the releases that have each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ..model.results import FLAGGED, PASSING, Fault, Result
from .stories import STORIES, Party, Story

_NAMED_BY_PROGRAM = "false-alarm", "crash", "hang"
"""Their `where` is a case or a family, and no part of their title."""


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
    def story(self) -> Story:
        story, where = STORIES[self.fault.kind], self.fault.where or "call"
        return story._replace(title=story.title.format(where), expected=story.expected.format(where))

    @property
    def title(self) -> str:
        where = f", in {self.fault.where}" if self.fault.kind in _NAMED_BY_PROGRAM else ""
        return self.story.title + where

    @cached_property
    def cases(self) -> list[str]:
        return list(dict.fromkeys(result.case for result in self.shown_by))

    @cached_property
    def releases(self) -> list[Release]:
        """Those that gave a verdict on one of its cases, oldest first. A blind one says nothing of any other bug."""
        if self.story.party in (Party.DRIVER, Party.LIBRARY):
            return []
        tools, affected = {result.tool for result in self.shown_by}, {result.tool_label for result in self.shown_by}
        judged = (r for r in self.results if r.finding in FLAGGED | PASSING and not (r.tool_blind or r.tool_variant))
        telling = sorted((r for r in (*self.shown_by, *judged) if r.tool in tools), key=version_key)
        plain = [result for result in telling if not result.tool_variant] or telling
        prefix = f"{plain[0].tool} " if len(tools) == 1 else ""
        labels = dict.fromkeys(result.tool_label for result in plain)
        return [Release(label.removeprefix(prefix), label in affected) for label in labels]

    @staticmethod
    def _first_affected_of(releases: Sequence[Release]) -> str:
        return next((each.name for each in releases if each.is_affected), "only a variant" if releases else "")

    @property
    def first_affected(self) -> str:
        return self._first_affected_of(self.releases)

    @property
    def last_affected(self) -> str:
        return self._first_affected_of(self.releases[::-1])

    @property
    def history(self) -> str:
        if not self.releases:
            return f"a bug of the {self.story.party}, whatever the tool"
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
    return list(STORIES).index(fault.kind), fault.where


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
