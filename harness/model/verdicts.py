"""The judge's output. It holds figures and typed reasons; `report.wording` makes the report from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .analysis import History, Item, OutOfMemory, PoolState, ScopeState, Share
from .reasons import Reason
from .results import Outcome, Report, Result, Sample, Subject


class Decision(NamedTuple):
    """One JUnit case."""

    subject: Subject
    outcome: Outcome
    reason: Reason


class ProcessDetails(NamedTuple):
    name: str | None
    gpus: Sequence[str]
    peak_bytes: int | None
    peak: Sequence[Share]
    timeline: Callable[[], list[Sample]]
    history: Callable[[], History | None]
    """These two are worked out only for a rank that is shown."""


class Details(NamedTuple):
    """What a report may add for a rank that it shows in full."""

    timeline: list[Sample]
    log: Path | None
    output: Path
    processes: Sequence[ProcessDetails] = ()
    """Of an audit. The first is the timeline's."""


@dataclass
class ScopeVerdict:
    state: ScopeState
    outcome: Outcome
    reason: Reason
    items: Sequence[Item] = ()
    blamed: Sequence[Item] = ()
    allowed: Sequence[Item] = ()
    """Within its own max_leak."""
    suppressed: Mapping[Item, str] = field(default_factory=dict)


@dataclass
class Verdict:
    """On one rank under one tool."""

    result: Result
    """Its figures and findings, with no words or items yet."""
    reason: Reason
    program_reason: Reason
    death: Reason | None = None
    """How the program failed in the probe's pass, if it did."""
    items: Sequence[Item] = ()
    peak: Sequence[Share] = ()
    pools: Sequence[PoolState] = ()
    scopes: list[ScopeVerdict] = field(default_factory=list)
    checks: list[Decision] = field(default_factory=list)
    notes: Sequence[Reason] = ()
    promise: Reason | None = None
    waived: Reason | None = None
    """Why the tool's finding is let pass."""
    blamed: Sequence[Item] = ()
    """The items for which the program's check fails."""
    overlooked: Sequence[Item] = ()
    """The items that the tool's finding is about."""
    suppressed: dict[Item, str] = field(default_factory=dict)
    """The reason that a user's rule gives for each item that it waives."""
    own_peaks: Sequence[Share] = ()
    oom: OutOfMemory | None = None
    """An allocation that failed for good."""
    allowed: set[Item] = field(default_factory=set)
    """The items that its tests' own max_leak covers."""
    details: Details | None = None


@dataclass
class Verdicts:
    report: Report
    """With no results yet."""
    each: list[Verdict] = field(default_factory=list)
    notes: list[Reason] = field(default_factory=list)
