"""The outcome of each test, fixture and range."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from ...model.analysis import Item, ScopeState
from ...model.manifest import Policy
from ...model.reasons import Reason, Why
from ...model.results import Outcome
from ...model.verdicts import ScopeVerdict, Verdict
from .program import faults

Waive = Callable[[Iterable[Item]], dict[Item, str]]


def _mark_check(state: ScopeState) -> tuple[Outcome, Reason] | None:
    if state.record.bad_mark:
        return Outcome.ERROR, Why.BAD_MARK(problem=state.record.bad_mark)
    budget = state.record.max_peak
    if budget is not None and state.peak is None:
        return Outcome.ERROR, Why.PEAK_UNKNOWN(reason=Why.SIZES_SAMPLED())
    if budget is not None and state.peak is not None and state.peak > budget:
        return Outcome.FAILURE, Why.OVER_MAX_PEAK(peak=state.peak, budget=budget)
    return None


def _without_faults(state: ScopeState, warning: Reason | None) -> tuple[Outcome, Reason]:
    ending = state.record.ending
    if ending == "running":
        return Outcome.ERROR if state.record.kind == "test" else Outcome.SKIPPED, Why.TEST_UNFINISHED()
    if ending == "forked":
        return Outcome.ERROR, Why.TEST_FORKED()
    if ending == "failed":
        return Outcome.SKIPPED, Why.TEST_FAILED()
    if warning:
        return Outcome.SKIPPED, Why.CANNOT_TELL(reason=warning)
    return (Outcome.SKIPPED, Why.TEST_SKIPPED()) if ending == "skipped" else (Outcome.PASSED, Why.NOTHING_LEFT())


def rule_on_test(state: ScopeState, policy: Policy, waive: Waive, warning: Reason | None = None) -> ScopeVerdict:
    """Or on a fixture. `warning` is why its process may have held more than the capture shows."""
    suppressed, budget = waive(state.items), state.record.max_leak
    found = faults(state.items, [*policy.fail_on, "leak", "handle"], policy.threshold)
    blamed = faults((item for item in state.items if item not in suppressed), policy.fail_on, policy.threshold)
    verdict = ScopeVerdict(state, *_without_faults(state, warning), items=state.items, suppressed=suppressed)
    lost = sum(item.bytes for item in blamed)
    if blamed and budget is not None and lost <= budget:
        verdict.allowed, verdict.reason = blamed, Why.WITHIN_MAX_LEAK(lost=lost, budget=budget)
    elif blamed:
        verdict.outcome, verdict.blamed = Outcome.FAILURE, blamed
        verdict.reason = Why.LEFT_BEHIND(items=blamed, over=None if budget is None else Why.MAX_LEAK(budget=budget))
    elif found:
        verdict.outcome, verdict.reason = Outcome.SKIPPED, Why.NOT_COUNTED_OR_SUPPRESSED(reason=Why.FAULTS(items=found))
    if (check := _mark_check(state)) and verdict.blamed:
        verdict.reason = Why.ALL_OF(reasons=[verdict.reason, check[1]])
    elif check:
        verdict.outcome, verdict.reason = check
    return verdict


def allowed_by_tests(items: Sequence[Item], tests: Sequence[ScopeVerdict]) -> set[Item]:
    """The run's items that hold no more than its tests were allowed to leave through the same path."""
    allowed: Counter[object] = Counter()
    for item in (item for test in tests for item in test.allowed):
        allowed[item.source, item.released] += item.bytes
    return {item for item in items if 0 < item.bytes <= allowed[item.source, item.released]}


def rule_on_ranges(states: Sequence[ScopeState], verdict: Verdict) -> list[ScopeVerdict]:
    """A range fails if the program is blamed for something that was made in it."""
    made_in: dict[object, list[Item]] = defaultdict(list)
    for item in verdict.items:
        made_in[item.process, item.range].append(item)
    all_blamed, verdicts = set(verdict.blamed), []
    for state in states:
        items = made_in[state.process, state.record.name]
        blamed = [item for item in items if item in all_blamed]
        outcome, reason = (
            (Outcome.FAILURE, Why.FAULTS(items=blamed)) if blamed else (Outcome.PASSED, Why.NONE_MADE_IN())
        )
        verdicts.append(ScopeVerdict(state, outcome, reason, items, blamed, suppressed=verdict.suppressed))
    return verdicts
