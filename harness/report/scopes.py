"""Words for tests, fixtures and ranges."""

from collections import Counter
from collections.abc import Iterator

from ..model.results import Outcome, Result, ScopeResult
from ..model.units import plural, size
from .items import item_lines

_OUTCOMES = {
    Outcome.FAILURE: "failed",
    Outcome.ERROR: "could not be checked",
    Outcome.PASSED: "passed",
    Outcome.SKIPPED: "skipped",
}


def explain_scope(scope: ScopeResult) -> str:
    return "\n".join(item_lines([item for item in scope.items if item.blamed]))


def tests_of(result: Result) -> list[ScopeResult]:
    return [scope for scope in result.scopes if scope.kind == "test"]


def tally(result: Result) -> str:
    """Such as "30 tests: 1 failed, 29 passed". Empty if there are none."""
    counts = Counter(test.outcome for test in tests_of(result))
    parts = (f"{counts[outcome]:,} {words}" for outcome, words in _OUTCOMES.items() if counts[outcome])
    return f"{plural(counts.total(), 'test')}: {', '.join(parts)}" if counts else ""


def highest_peaks(result: Result, most: int) -> Iterator[tuple[str, str]]:
    tests = sorted((test for test in tests_of(result) if test.peak_bytes), key=lambda test: -(test.peak_bytes or 0))
    return ((size(test.peak_bytes), test.name) for test in tests[:most])
