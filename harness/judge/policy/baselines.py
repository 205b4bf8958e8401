"""Baselines: the known misses of a tool build on one kind of machine."""

from collections import defaultdict
from collections.abc import Mapping

from ...model.cases import Case
from ...model.machine import Environment
from ...model.reasons import Reason, Why
from ...model.results import FLAGGED, PASSING, Finding, Outcome, Report, Result
from ...model.verdicts import Decision, Verdict, Verdicts
from ...model.waivers import Baseline, Known, Scope
from .inheritance import Key, nearest_earlier, shortened, written_out


def _key(result: Result, environment: Environment) -> Key:
    tool = result.tool or "", result.tool_version or "", result.tool_variant or ""
    return *tool, environment.architecture, environment.driver_branch


def _replace_tool_check(verdict: Verdict, outcome: Outcome, reason: Reason) -> None:
    verdict.checks = [Decision("tool", outcome, reason) if each.subject == "tool" else each for each in verdict.checks]


def _waive(verdict: Verdict, reason: Reason) -> None:
    verdict.waived = reason
    _replace_tool_check(verdict, Outcome.SKIPPED, Why.KNOWN(finding=verdict.result.finding, reason=reason))


def _entry_for(result: Result, entries: list[Known]) -> Known | None:
    """A case may have both a miss and a crash. The one that happened is meant, or else the miss."""
    own = [known for known in entries if known.ranks is None or result.rank in known.ranks]
    same = [known for known in own if known.finding is result.finding]
    misses = [known for known in own if known.finding in FLAGGED]
    return next(iter(same or misses), None)


def _apply_scope(verdict: Verdict, scope: Scope, known: Known | None, case: Case | None) -> None:
    result = verdict.result
    is_newer = case is not None and case.later and case.id not in scope.later_cases
    has_both_figures = result.reported_bytes is not None and result.leaked_bytes is not None
    ran_properly = has_both_figures and verdict.reason.why is not Why.DECLARATION_DISAGREES
    if result.memory_errors and verdict.checks[0].reason.why is Why.MEMORY_ERRORS_FIRST:
        return  # a baseline is of the tool's faults
    if scope.blind and result.tool_blind and (result.finding in FLAGGED or ran_properly):
        _waive(verdict, Why.BLINDNESS_ACCEPTED())
    elif scope.blind and result.finding in PASSING:
        _replace_tool_check(verdict, Outcome.FAILURE, Why.NO_LONGER_BLIND())
    elif known and known.finding is result.finding and (result.finding in FLAGGED or result.tool_crashed):
        _waive(verdict, Why.QUOTED(text=known.reason))
    elif case and case.intermittent and result.tool_crashed:
        _waive(verdict, Why.COMES_AND_GOES())
    elif is_newer and (result.finding in FLAGGED or result.tool_crashed):
        _replace_tool_check(verdict, Outcome.SKIPPED, Why.NEWER_THAN_BASELINE(finding=result.finding))
    elif is_newer and verdict.checks[0].outcome is Outcome.ERROR:
        _replace_tool_check(verdict, Outcome.SKIPPED, Why.NEWER_AND_UNCHECKED(reason=verdict.reason))
    elif known and known.finding in FLAGGED and result.finding in PASSING:
        _replace_tool_check(verdict, Outcome.FAILURE, Why.NO_LONGER_MISSED(expected=known.finding, now=result.finding))


def apply_baseline(verdicts: Verdicts, baseline: Baseline, cases: Mapping[str, Case]) -> None:
    scopes, environment = written_out(baseline), verdicts.report.environment
    entries: dict[tuple[object, str, int], list[Known]] = defaultdict(list)
    for scope in scopes.values():
        for known in scope.known:
            entries[scope.key, known.case, known.world_size].append(known)
    uncovered = set()
    for verdict in verdicts.each:
        result = verdict.result
        if result.finding in (None, Finding.SKIPPED):
            continue
        key = _key(result, environment)
        if key not in scopes:
            uncovered.add(result.tool_label)
            continue
        entry = _entry_for(result, entries[key, result.case, result.world_size])
        _apply_scope(verdict, scopes[key], entry, cases.get(result.case))
    machine = {"architecture": environment.architecture, "branch": environment.driver_branch}
    verdicts.notes += [Why.NO_BASELINE_SCOPE(tool=label, **machine) for label in sorted(uncovered)]


def _known(results: list[Result]) -> list[Known]:
    groups: dict[tuple[str, int, Finding], list[Result]] = defaultdict(list)
    for result in results:
        if result.finding and ((result.finding in FLAGGED and not result.tool_blind) or result.tool_crashed):
            groups[result.case, result.world_size, result.finding].append(result)
    return [
        Known(case, finding, group[0].reason, size, None if len(group) == size else tuple(r.rank for r in group))
        for (case, size, finding), group in groups.items()
    ]


def _untested(entries: list[Known], results: list[Result]) -> list[Known]:
    """A crash of the tool says nothing of a miss, so only a pass that it finished can replace one."""
    ran = {(result.case, result.world_size) for result in results}
    finished = {(result.case, result.world_size) for result in results if not result.tool_crashed}
    return [
        known
        for known in entries
        if (known.case, known.world_size) not in (finished if known.finding in FLAGGED else ran)
    ]


def update_baseline(report: Report, old: Baseline, cases: Mapping[str, Case]) -> Baseline:
    """Other machines' scopes, cases that did not run, and reasons that people wrote are all kept."""
    scopes, later = written_out(old), {case.id for case in cases.values() if case.later}
    existing = {key: scope.same_as for key, scope in scopes.items()}
    ran: dict[Key, list[Result]] = defaultdict(list)
    for result in report.results:
        if result.tool_version and (result.finding in FLAGGED | PASSING or result.tool_crashed or result.tool_blind):
            ran[_key(result, report.environment)].append(result)
    for key, results in ran.items():
        before = scopes[key].known if key in scopes else []
        reasons = {(known.case, known.world_size, known.finding): known.reason for known in before}
        known = _untested(before, results)
        known += [
            Known(k.case, k.finding, reasons.get((k.case, k.world_size, k.finding), k.reason), k.world_size, k.ranks)
            for k in _known(results)
        ]
        seen = {*(scopes[key].later_cases if key in scopes else ()), *(result.case for result in results)}
        scopes[key] = Scope(
            tool=key[0],
            version=key[1],
            variant=key[2] or None,
            architecture=key[3],
            driver_branch=key[4],
            blind=any(result.tool_blind for result in results),
            later_cases=sorted(seen & later),
            known=sorted(known, key=lambda entry: (entry.case, entry.world_size)),
        )
    for key, scope in scopes.items():
        scope.same_as = existing[key] if key in existing else nearest_earlier(scope, scopes)
    return shortened(scopes)
