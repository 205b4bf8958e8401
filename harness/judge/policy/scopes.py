"""The outcome of each test, fixture and range."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from ...model.manifest import Policy
from ...model.reasons import Reason, Why
from ...model.results import Outcome
from ...model.rulings import Ruling, ScopeRuling
from ...model.statements import Line, ScopeState
from .program import faults

Waive = Callable[[Iterable[Line]], dict[Line, str]]


def _mark_check(state: ScopeState) -> tuple[Outcome, Reason] | None:
    if state.record.bad_mark:
        return Outcome.ERROR, Why.BAD_MARK(problem=state.record.bad_mark)
    budget = state.record.max_peak
    if budget is not None and state.peak is None:
        return Outcome.ERROR, Why.PEAK_UNKNOWN(reason=Why.SIZES_SAMPLED())
    if budget is not None and state.peak is not None and state.peak > budget:
        return Outcome.FAILURE, Why.OVER_MAX_PEAK(peak=state.peak, budget=budget)
    return None


def _without_faults(state: ScopeState, doubt: Reason | None) -> tuple[Outcome, Reason]:
    ending = state.record.ending
    if ending == "running":
        return Outcome.ERROR if state.record.kind == "test" else Outcome.SKIPPED, Why.TEST_UNFINISHED()
    if ending == "forked":
        return Outcome.ERROR, Why.TEST_FORKED()
    if ending == "failed":
        return Outcome.SKIPPED, Why.TEST_FAILED()
    if doubt:
        return Outcome.SKIPPED, Why.CANNOT_TELL(reason=doubt)
    return (Outcome.SKIPPED, Why.TEST_SKIPPED()) if ending == "skipped" else (Outcome.PASSED, Why.NOTHING_LEFT())


def rule_on_test(state: ScopeState, policy: Policy, waive: Waive, doubt: Reason | None = None) -> ScopeRuling:
    """Or on a fixture. `doubt` is why its process may have held more than the book shows."""
    suppressed, budget = waive(state.lines), state.record.max_leak
    found = faults(state.lines, [*policy.fail_on, "leak", "handle"], policy.threshold)
    blamed = faults((line for line in state.lines if line not in suppressed), policy.fail_on, policy.threshold)
    ruling = ScopeRuling(state, *_without_faults(state, doubt), lines=state.lines, suppressed=suppressed)
    lost = sum(line.bytes for line in blamed)
    if blamed and budget is not None and lost <= budget:
        ruling.allowed, ruling.reason = blamed, Why.WITHIN_MAX_LEAK(lost=lost, budget=budget)
    elif blamed:
        ruling.outcome, ruling.blamed = Outcome.FAILURE, blamed
        ruling.reason = Why.LEFT_BEHIND(lines=blamed, over=None if budget is None else Why.MAX_LEAK(budget=budget))
    elif found:
        ruling.outcome, ruling.reason = Outcome.SKIPPED, Why.NOT_COUNTED_OR_SUPPRESSED(reason=Why.FAULTS(lines=found))
    if (check := _mark_check(state)) and ruling.blamed:
        ruling.reason = Why.ALL_OF(reasons=[ruling.reason, check[1]])
    elif check:
        ruling.outcome, ruling.reason = check
    return ruling


def allowed_by_tests(lines: Sequence[Line], tests: Sequence[ScopeRuling]) -> set[Line]:
    """The run's lines that hold no more than its tests were allowed to leave through the same path."""
    allowed: Counter[object] = Counter()
    for line in (line for test in tests for line in test.allowed):
        allowed[line.source, line.released] += line.bytes
    return {line for line in lines if 0 < line.bytes <= allowed[line.source, line.released]}


def rule_on_ranges(states: Sequence[ScopeState], ruling: Ruling) -> list[ScopeRuling]:
    """A range fails if the program is blamed for something that was made in it."""
    made_in: dict[object, list[Line]] = defaultdict(list)
    for line in ruling.lines:
        made_in[line.process, line.range].append(line)
    all_blamed, rulings = set(ruling.blamed), []
    for state in states:
        lines = made_in[state.process, state.record.name]
        blamed = [line for line in lines if line in all_blamed]
        outcome, reason = (
            (Outcome.FAILURE, Why.FAULTS(lines=blamed)) if blamed else (Outcome.PASSED, Why.NONE_MADE_IN())
        )
        rulings.append(ScopeRuling(state, outcome, reason, lines, blamed, suppressed=ruling.suppressed))
    return rulings
