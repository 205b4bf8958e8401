"""What an audit's page opens with: one verdict on all its results, and the line to fix."""

from typing import NamedTuple

from ..model.results import Check, ItemClass, Outcome, Report, Result, Subject
from .items import ItemGroup, group_items

_FAILURES: dict[Subject, str] = {
    "program": "The program loses GPU memory",
    "peak": "The peak is over its budget",
    "tool": "The tool's summary is wrong",
}


class Opening(NamedTuple):
    outcome: Outcome
    headline: str
    message: str
    result: Result | None = None
    fix: ItemGroup | None = None


def _ran_out(result: Result) -> str:
    return f"The program ran out of memory: {result.out_of_memory}"


def _failure(result: Result, check: Check) -> Opening:
    """The line to fix is that of the first item that is blamed, which the check's sentence names too."""
    items = [item for item in result.items if item.blamed and check.subject == "program"]
    blamed = sorted(group_items(items), key=lambda group: not any(item is items[0] for item in group.items))
    headline = _FAILURES[check.subject]
    if check.subject == "program" and not blamed:
        headline = "The program makes invalid accesses" if result.memory_errors else "The program fails its audit"
    elif blamed and all(group.first.space == "host" for group in blamed):
        headline = "The program loses host memory"
    if result.out_of_memory:
        headline = _ran_out(result)
    elif blamed and result.world_size > 1:
        headline += f" on rank {result.rank}"
    elif blamed and result.processes and blamed[0].first.process:
        headline += f" in {blamed[0].first.process}"
    return Opening(Outcome.FAILURE, headline, check.message, result, next(iter(blamed), None))


def opening_of(report: Report) -> Opening:
    checks = [(result, check) for result in report.results for check in result.checks]
    for subject in _FAILURES:
        if failed := [each for each in checks if each[1].outcome is Outcome.FAILURE and each[1].subject == subject]:
            return _failure(*max(failed, key=lambda each: each[0].lost_bytes or 0))
    unchecked = "Unfinished: no verdict yet" if report.unfinished else "This could not be checked"
    for result, check in checks:
        if check.outcome is Outcome.ERROR:
            return Opening(
                Outcome.ERROR, _ran_out(result) if result.out_of_memory else unchecked, check.message, result
            )
    for result in report.results:
        for scope in result.failed_scopes:
            return Opening(Outcome.ERROR, unchecked, f"{scope.name}: {scope.message}", result)
    on_programs = [(result, check) for result, check in checks if check.subject == "program"]
    for result, check in on_programs:
        if check.outcome is Outcome.SKIPPED:
            return Opening(Outcome.SKIPPED, "Memory is lost, and that was waived", check.message, result)
    for result, check in on_programs:
        if any(pool.used_bytes is None and pool.space == "device" for pool in result.pools):
            return Opening(Outcome.SKIPPED, "Nothing leaked where leakcov can see", check.message, result)
    if not on_programs:
        return Opening(Outcome.ERROR, unchecked, "nothing ran")
    accumulates = any(result.total(ItemClass.ACCUMULATION) for result in report.results)
    headline = "Nothing leaked, but memory accumulates" if accumulates else "Nothing leaked"
    return Opening(Outcome.PASSED, headline, on_programs[0][1].message if len(on_programs) == 1 else "")


def why_it_climbs(result: Result) -> str:
    """For a chart that rises under a verdict that blames nothing."""
    charted = (item for item in result.items if item.space == "device" or item.kind == "host-heap")
    rising = [item for item in charted if item.item_class is ItemClass.ACCUMULATION and item.kind != "reach"]
    if not rising or any(item.blamed for item in result.items):
        return ""
    first = group_items(rising)[0]
    return f"Memory rises here, and none of that is blamed. The most is {first.headline}: {first.advice}."
