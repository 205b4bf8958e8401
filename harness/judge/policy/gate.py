"""Turns findings into the checks that JUnit and the exit status show."""

from collections.abc import Callable, Sequence

from ...model.cases import Case
from ...model.errors import Exit
from ...model.manifest import Job, Policy
from ...model.reasons import Reason, Why
from ...model.records import may_share_a_device
from ...model.results import BAD_FREE, FLAGGED, Finding, Outcome, Report
from ...model.rulings import Decision, Ruling
from ...model.statements import Line
from ..doubts import unexplained
from ..truth import Truth
from .program import all_clear, faults, with_accumulation


def case_check(ruling: Ruling, expected_crash: bool) -> Decision:
    finding = ruling.result.finding
    if finding is Finding.SKIPPED:
        return Decision("tool", Outcome.SKIPPED, ruling.reason)
    if expected_crash:
        return Decision("tool", Outcome.SKIPPED, Why.EXPECTED_CRASH(reason=ruling.reason))
    if finding is None:
        return Decision("tool", Outcome.SKIPPED, Why.NO_TOOL())
    outcomes = dict.fromkeys(FLAGGED, Outcome.FAILURE) | {Finding.INCONCLUSIVE: Outcome.ERROR}
    return Decision("tool", outcomes.get(finding, Outcome.PASSED), Why.FINDING(finding=finding, reason=ruling.reason))


def after_memory_errors(check: Decision, ruling: Ruling, case: Case | None) -> Decision:
    """A case that declares its leaks may free wrongly on purpose, to see whether the tool is misled."""
    errors = ruling.result.memory_errors
    is_declared = case is not None and case.leaks is not None and all(error.kind == BAD_FREE for error in errors)
    if not errors or is_declared or (case and case.crashes):
        return check
    return Decision("tool", Outcome.FAILURE, Why.MEMORY_ERRORS_FIRST(errors=ruling.program_reason, reason=check.reason))


def failing_lines(ruling: Ruling, policy: Policy, had_no_chance: Callable[[Line], bool]) -> list[Line]:
    """What a process holds when it fails is not yet a leak, unless it had been piling up or a test left it."""
    left = {line.source for scope in ruling.scopes for line in scope.blamed}
    counted = (line for line in ruling.lines if line not in ruling.suppressed and line not in ruling.allowed)
    return faults(
        (n for n in counted if n.grows or not had_no_chance(n) or n.source in left), policy.fail_on, policy.threshold
    )


def _program_check(ruling: Ruling, truth: Truth, doubts: Sequence[Reason], policy: Policy) -> tuple[Outcome, Reason]:
    errors = [Why.MEMORY_ERRORS(errors=ruling.result.memory_errors)] if ruling.result.memory_errors else []
    failures = list(errors) if "memory-error" in policy.fail_on else []
    if ruling.blamed:
        failures.append(Why.FAULTS(lines=ruling.blamed))
    if names := [scope.state.record.name for scope in ruling.scopes if scope.outcome is Outcome.FAILURE]:
        failures.append(Why.TESTS_FAIL(names=list(dict.fromkeys(names))))
    if failures:
        return Outcome.FAILURE, Why.ALL_OF(reasons=failures)
    if "unexplained" in policy.fail_on and (reason := unexplained(truth, policy.threshold)):
        return Outcome.FAILURE, reason
    unjudged = [line for line in faults(ruling.lines, policy.fail_on, policy.threshold) if truth.had_no_chance(line)]
    if (truth.died or set(unjudged) - {*ruling.suppressed, *ruling.allowed}) and not truth.problem:
        return Outcome.ERROR, Why.CANNOT_TELL(reason=ruling.death or ruling.program_reason)
    if doubts:
        return Outcome.ERROR, Why.ALL_OF(reasons=list(doubts))
    if tolerated := faults(ruling.lines, [*policy.fail_on, "leak", "growth", "handle"], policy.threshold):
        if ruling.allowed.issuperset(tolerated):
            return Outcome.SKIPPED, Why.ALLOWED_BY_TESTS(reason=Why.FAULTS(lines=tolerated))
        why = Why.SUPPRESSED if all(line in ruling.suppressed for line in tolerated) else Why.NOT_COUNTED_OR_SUPPRESSED
        others = (line for line in ruling.lines if line not in tolerated)
        return Outcome.SKIPPED, with_accumulation(why(reason=Why.FAULTS(lines=tolerated)), others)
    if errors:
        return Outcome.SKIPPED, Why.NOT_COUNTED(reason=errors[0])
    return Outcome.PASSED, all_clear(truth)


def _peak_check(ruling: Ruling, truth: Truth, budget: int, policy: Policy) -> tuple[Outcome, Reason]:
    """The budget is for each GPU."""
    devices = [device for device in ruling.result.devices if device.peak_bytes is not None]
    fullest = max(devices, key=lambda device: device.peak_bytes or 0) if len(devices) > 1 else None
    peak, gpu = (fullest.peak_bytes, fullest.ordinal) if fullest else (truth.peak_bytes, None)
    if peak is not None and peak > budget:
        origins = (share.origin for share in truth.peak if may_share_a_device(share.origin.device, gpu))
        over = Why.PEAK_OVER(peak=peak, gpu=gpu, budget=budget, origin=next(origins, None))
        return (Outcome.FAILURE, over) if "peak" in policy.fail_on else (Outcome.SKIPPED, Why.NOT_COUNTED(reason=over))
    if peak is None or truth.problem:
        return Outcome.ERROR, Why.PEAK_UNKNOWN(reason=truth.problem or Why.PEAK_NOT_RECORDED())
    if doubt := unexplained(truth, budget - peak):
        return Outcome.ERROR, Why.PEAK_UNKNOWN(reason=doubt)
    return Outcome.PASSED, Why.PEAK_WITHIN(peak=peak, gpu=gpu, budget=budget)


def _tool_check(ruling: Ruling, policy: Policy, may_pass: bool) -> Decision:
    finding, overlooked = ruling.result.finding, ruling.overlooked
    if finding not in FLAGGED:
        return case_check(ruling, expected_crash=False)
    reason = Why.FINDING(finding=finding, reason=ruling.reason)
    if overlooked and all(line in ruling.suppressed for line in overlooked):
        ruling.waived = Why.QUOTED(text=ruling.suppressed[overlooked[0]])
        return Decision("tool", Outcome.SKIPPED, Why.SUPPRESSED(reason=reason))
    if finding in policy.fail_on:
        return Decision("tool", Outcome.FAILURE, reason)
    if finding is not Finding.BLIND_SPOT:
        return Decision("tool", Outcome.SKIPPED, Why.NOT_COUNTED(reason=reason))
    return Decision("tool", Outcome.PASSED if may_pass else Outcome.ERROR, Why.ONLY_A_NOTE(reason=reason))


def audit_checks(
    ruling: Ruling, truth: Truth, doubts: Sequence[Reason], policy: Policy, tool_sees: bool
) -> list[Decision]:
    ruling.blamed = failing_lines(ruling, policy, truth.had_no_chance)
    may_pass = tool_sees and not truth.problem and not truth.lacks_a_meter
    checks = [
        Decision("program", *_program_check(ruling, truth, doubts, policy)),
        _tool_check(ruling, policy, may_pass),
    ]
    if policy.max_peak is not None:
        checks.append(Decision("peak", *_peak_check(ruling, truth, policy.max_peak, policy)))
    if ruling.death:
        checks.append(Decision("completion", Outcome.ERROR, ruling.death))
    return checks


def left_to_the_runner(checks: Sequence[Decision], job: Job, truth: Truth) -> list[Decision]:
    """A test may do no GPU work, and its exit status may mean that it was skipped, or failed as it should."""

    def eased(check: Decision) -> Decision:
        has_status = truth.run.failure is not None and truth.run.failure.why is Why.EXITED
        if check.subject == "completion" and has_status:
            return Decision("completion", Outcome.SKIPPED, Why.LEFT_TO_RUNNER(failure=truth.run.failure))
        if check.outcome is Outcome.ERROR and check.subject != "completion" and truth.never_used_the_gpu:
            return Decision(check.subject, Outcome.PASSED, Why.NO_GPU_USE())
        return check

    return list(map(eased, checks)) if job.is_test else list(checks)


def exit_status(report: Report) -> Exit:
    outcomes = {check.outcome for result in report.results for check in result.checks}
    outcomes |= {scope.outcome for result in report.results for scope in result.scopes}
    if report.input_errors:
        return Exit.BAD_INPUT
    if Outcome.FAILURE in outcomes:
        return Exit.FAILED
    nothing_ran = all(result.finding is Finding.SKIPPED for result in report.results)
    return Exit.UNCHECKED if Outcome.ERROR in outcomes or nothing_ran else Exit.OK
