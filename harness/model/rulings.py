"""The judge's output. It holds figures and typed reasons; `report.wording` makes the report from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .reasons import Reason
from .results import Outcome, Report, Result, Sample, Subject
from .statements import History, Line, PoolState, ScopeState, Share, Shortage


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
class ScopeRuling:
    state: ScopeState
    outcome: Outcome
    reason: Reason
    lines: Sequence[Line] = ()
    blamed: Sequence[Line] = ()
    allowed: Sequence[Line] = ()
    """Within its own max_leak."""
    suppressed: Mapping[Line, str] = field(default_factory=dict)


@dataclass
class Ruling:
    """On one rank under one tool."""

    result: Result
    """Its figures and findings, with no words or items yet."""
    reason: Reason
    program_reason: Reason
    death: Reason | None = None
    """How the program failed in the probe's pass, if it did."""
    lines: Sequence[Line] = ()
    peak: Sequence[Share] = ()
    pools: Sequence[PoolState] = ()
    scopes: list[ScopeRuling] = field(default_factory=list)
    checks: list[Decision] = field(default_factory=list)
    notes: Sequence[Reason] = ()
    promise: Reason | None = None
    waived: Reason | None = None
    """Why the tool's finding is let pass."""
    blamed: Sequence[Line] = ()
    """The lines for which the program's check fails."""
    overlooked: Sequence[Line] = ()
    """The lines that the tool's finding is about."""
    suppressed: dict[Line, str] = field(default_factory=dict)
    """The reason that a user's rule gives for each line that it waives."""
    own_peaks: Sequence[Share] = ()
    shortage: Shortage | None = None
    """An allocation that failed for good."""
    allowed: set[Line] = field(default_factory=set)
    """The lines that its tests' own max_leak covers."""
    details: Details | None = None


@dataclass
class Rulings:
    report: Report
    """With no results yet."""
    each: list[Ruling] = field(default_factory=list)
    notes: list[Reason] = field(default_factory=list)
