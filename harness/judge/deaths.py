"""Knows the processes that GoogleTest starts so that they may die."""

from collections.abc import Sequence

from ..model.records import Capture


def _has_death_suite(capture: Capture) -> bool:
    """GoogleTest asks that the names of such suites end so."""
    return any("DeathTest" in scope.name for scope in capture.scopes if scope.kind == "fixture")


def is_death_test(capture: Capture, captures: Sequence[Capture]) -> bool:
    """One that was started afresh has a journal with no tests. One that was only forked has none."""
    runner = next((each for each in captures if each.pid == capture.parent and each.runner == "gtest"), None)
    if runner is None or any(scope.kind != "range" for scope in capture.scopes):
        return False
    return capture.runner == "gtest" or (runner.program in ("", capture.program) and _has_death_suite(runner))
