"""Turns findings into the checks that JUnit and the exit status show."""

from collections.abc import Callable, Sequence

from ...model.analysis import Item
from ...model.cases import Case
from ...model.errors import Exit
from ...model.manifest import Job, Policy
from ...model.reasons import Reason, Why
from ...model.records import may_share_a_device
from ...model.results import BAD_FREE, FLAGGED, Finding, Outcome, Report
from ...model.verdicts import Decision, Verdict
from ..ground_truth import GroundTruth
from ..warnings import unexplained
from .program import all_clear, faults, with_accumulation


def case_check(verdict: Verdict, expected_crash: bool) -> Decision:
    finding = verdict.result.finding
    if finding is Finding.SKIPPED:
        return Decision("tool", Outcome.SKIPPED, verdict.reason)
    if expected_crash:
        return Decision("tool", Outcome.SKIPPED, Why.EXPECTED_CRASH(reason=verdict.reason))
    if finding is None:
        return Decision("tool", Outcome.SKIPPED, Why.NO_TOOL())
    outcomes = dict.fromkeys(FLAGGED, Outcome.FAILURE) | {Finding.INCONCLUSIVE: Outcome.ERROR}
    return Decision("tool", outcomes.get(finding, Outcome.PASSED), Why.FINDING(finding=finding, reason=verdict.reason))


def after_memory_errors(check: Decision, verdict: Verdict, case: Case | None) -> Decision:
    """A case that declares its leaks may free wrongly on purpose, to see whether the tool is misled."""
    errors = verdict.result.memory_errors
    is_declared = case is not None and case.leaks is not None and all(error.kind == BAD_FREE for error in errors)
    if not errors or is_declared or (case and case.crashes):
        return check
    return Decision(
        "tool", Outcome.FAILURE, Why.MEMORY_ERRORS_FIRST(errors=verdict.program_reason, reason=check.reason)
    )


def failing_items(verdict: Verdict, policy: Policy, had_no_chance: Callable[[Item], bool]) -> list[Item]:
    """What a process holds when it fails is not yet a leak, unless it had been piling up or a test left it."""
    left = {item.source for scope in verdict.scopes for item in scope.blamed}
    counted = (item for item in verdict.items if item not in verdict.suppressed and item not in verdict.allowed)
    return faults(
        (n for n in counted if n.grows or not had_no_chance(n) or n.source in left), policy.fail_on, policy.threshold
    )


def _program_check(
    verdict: Verdict, truth: GroundTruth, warnings: Sequence[Reason], policy: Policy
) -> tuple[Outcome, Reason]:
    errors = [Why.MEMORY_ERRORS(errors=verdict.result.memory_errors)] if verdict.result.memory_errors else []
    failures = list(errors) if "memory-error" in policy.fail_on else []
    if verdict.blamed:
        failures.append(Why.FAULTS(items=verdict.blamed))
    if names := [scope.state.record.name for scope in verdict.scopes if scope.outcome is Outcome.FAILURE]:
        failures.append(Why.TESTS_FAIL(names=list(dict.fromkeys(names))))
    if failures:
        return Outcome.FAILURE, Why.ALL_OF(reasons=failures)
    if "unexplained" in policy.fail_on and (reason := unexplained(truth, policy.threshold)):
        return Outcome.FAILURE, reason
    unjudged = [item for item in faults(verdict.items, policy.fail_on, policy.threshold) if truth.had_no_chance(item)]
    if (truth.crashed or set(unjudged) - {*verdict.suppressed, *verdict.allowed}) and not truth.problem:
        return Outcome.ERROR, verdict.death or verdict.program_reason
    if warnings:
        return Outcome.ERROR, Why.ALL_OF(reasons=list(warnings))
    if tolerated := faults(verdict.items, [*policy.fail_on, "leak", "growth", "handle"], policy.threshold):
        if verdict.allowed.issuperset(tolerated):
            return Outcome.SKIPPED, Why.ALLOWED_BY_TESTS(reason=Why.FAULTS(items=tolerated))
        why = Why.SUPPRESSED if all(item in verdict.suppressed for item in tolerated) else Why.NOT_COUNTED_OR_SUPPRESSED
        others = (item for item in verdict.items if item not in tolerated)
        return Outcome.SKIPPED, with_accumulation(why(reason=Why.FAULTS(items=tolerated)), others)
    if errors:
        return Outcome.SKIPPED, Why.NOT_COUNTED(reason=errors[0])
    return Outcome.PASSED, all_clear(truth)


def _peak_check(verdict: Verdict, truth: GroundTruth, budget: int, policy: Policy) -> tuple[Outcome, Reason]:
    """The budget is for each GPU."""
    devices = [device for device in verdict.result.devices if device.peak_bytes is not None]
    fullest = max(devices, key=lambda device: device.peak_bytes or 0) if len(devices) > 1 else None
    peak, gpu = (fullest.peak_bytes, fullest.ordinal) if fullest else (truth.peak_bytes, None)
    if peak is not None and peak > budget:
        origins = (share.origin for share in truth.peak if may_share_a_device(share.origin.device, gpu))
        over = Why.PEAK_OVER(peak=peak, gpu=gpu, budget=budget, origin=next(origins, None))
        return (Outcome.FAILURE, over) if "peak" in policy.fail_on else (Outcome.SKIPPED, Why.NOT_COUNTED(reason=over))
    if peak is None or truth.problem:
        return Outcome.ERROR, Why.PEAK_UNKNOWN(reason=truth.problem or Why.PEAK_NOT_RECORDED())
    if warning := unexplained(truth, budget - peak):
        return Outcome.ERROR, Why.PEAK_UNKNOWN(reason=warning)
    return Outcome.PASSED, Why.PEAK_WITHIN(peak=peak, gpu=gpu, budget=budget)


def _tool_check(verdict: Verdict, policy: Policy, may_pass: bool) -> Decision:
    finding, overlooked = verdict.result.finding, verdict.overlooked
    if finding not in FLAGGED:
        return case_check(verdict, expected_crash=False)
    reason = Why.FINDING(finding=finding, reason=verdict.reason)
    if overlooked and all(item in verdict.suppressed for item in overlooked):
        verdict.waived = Why.QUOTED(text=verdict.suppressed[overlooked[0]])
        return Decision("tool", Outcome.SKIPPED, Why.SUPPRESSED(reason=reason))
    if finding in policy.fail_on:
        return Decision("tool", Outcome.FAILURE, reason)
    if finding is not Finding.BLIND_SPOT:
        return Decision("tool", Outcome.SKIPPED, Why.NOT_COUNTED(reason=reason))
    return Decision("tool", Outcome.PASSED if may_pass else Outcome.ERROR, Why.ONLY_A_NOTE(reason=reason))


def audit_checks(
    verdict: Verdict, truth: GroundTruth, warnings: Sequence[Reason], policy: Policy, tool_sees: bool
) -> list[Decision]:
    verdict.blamed = failing_items(verdict, policy, truth.had_no_chance)
    may_pass = tool_sees and not truth.problem and not truth.lacks_a_meter
    checks = [
        Decision("program", *_program_check(verdict, truth, warnings, policy)),
        _tool_check(verdict, policy, may_pass),
    ]
    if policy.max_peak is not None:
        checks.append(Decision("peak", *_peak_check(verdict, truth, policy.max_peak, policy)))
    if verdict.death:
        checks.append(Decision("completion", Outcome.ERROR, verdict.death))
    return checks


def left_to_the_runner(checks: Sequence[Decision], job: Job, truth: GroundTruth) -> list[Decision]:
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
