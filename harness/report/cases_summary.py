"""A run of cases on one screen: what failed and why, the counts, and where the rest is."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model.results import FLAGGED, WORST_FIRST, Finding, Outcome, Report, Result
from ..model.units import first_and_more, plural
from .terminal import STYLES, WORDS
from .text import Fold, counts, fold, title, visible

WIDTH = 100
HEIGHT = 48
"""Of 60 lines, the rest are for progress, the preflight and the place of the reports."""
FEW_CASES = 12
"""Up to this many are each named, even if they pass."""
MAX_TOOLS = 12
MAX_LINES, MAX_DETAILS = 4, 12

Lines = list[tuple[str, str]]
"""Each with its style."""


class _Entry(NamedTuple):
    outcome: Outcome
    who: str
    message: str
    details: Sequence[str] = ()
    """Shown where there is room: a compiler's own lines, or a remedy."""


def _wrapped(text: str, style: str = "", most: int = 2) -> Lines:
    lines = textwrap.wrap(
        visible(text), WIDTH, subsequent_indent="    ", max_lines=most, placeholder=" ...", break_on_hyphens=False
    )
    return [(line, style) for line in lines]


def _is_plain_miss(result: Result) -> bool:
    return result.checks[0].outcome is Outcome.FAILURE and result.finding in FLAGGED and not result.memory_errors


def _needs_words(result: Result) -> bool:
    """A pass does not, and neither does what the baseline knows, or a case that crashed as it was built to."""
    outcome = result.checks[0].outcome
    crashed_as_built = outcome is Outcome.SKIPPED and result.finding is Finding.INCONCLUSIVE and not result.tool_crashed
    return outcome is not Outcome.PASSED and not result.waived and not crashed_as_built


def _miss_key(result: Result, by_family: bool) -> object:
    if result.tool_blind:
        return result.tool_label
    return result.case.partition("/")[0] if by_family else (result.case, result.finding)


def _remedies(result: Result) -> list[str]:
    """For what the tool does not check. Where the tool is wrong, the program's leak is beside the point."""
    items = (item for item in result.items if item.overlooked and result.finding is Finding.BLIND_SPOT)
    return [f"remedy: {item.remedy}" for item in items if item.remedy][:1]


def _entries(report: Report) -> Iterator[_Entry]:
    """Cases that say the same share an entry. Where there are many misses, so do those of a family."""
    folds = sorted(fold(report.results), key=lambda group: not group.first.memory_errors)
    cases = {group.first.case for group in folds}
    by_family = len({group.first.case for group in folds if _is_plain_miss(group.first)}) > FEW_CASES
    alike: dict[object, list[Fold]] = defaultdict(list)
    for group in folds:
        result, check = group.first, group.first.checks[0]
        if _is_plain_miss(result):
            alike[_miss_key(result, by_family)].append(group)
        elif check.outcome is Outcome.ERROR and result.tool_crashed:
            alike["crashed", result.case.partition("/")[0]].append(group)
        elif _needs_words(result):
            alike[check.outcome, check.message].append(group)
        elif len(cases) <= FEW_CASES:
            alike[result.case, group.ranks, check.message].append(group)
    for groups in alike.values():
        first, who = groups[0].first, first_and_more(dict.fromkeys(group.first.case for group in groups))
        if first.tool_blind and _is_plain_miss(first):
            yield _Entry(Outcome.FAILURE, who, f"{first.tool_label} is blind on this GPU: it misses even the canary")
        else:
            ranks = dict.fromkeys(group.ranks for group in groups if group.ranks)
            where = first_and_more(ranks) if ranks and who == first.case else ""
            message, *details = first.checks[0].message.splitlines() or [""]
            if who == first.case:
                details += _remedies(first)
            yield _Entry(first.checks[0].outcome, f"{who} {where}".strip(), message, details[:MAX_DETAILS])


def _fitted(entries: Sequence[_Entry], room: int) -> Lines:
    """Where they do not all fit, the longest kind gives way. Room that is left goes to the first ones."""
    kinds = {outcome: [entry for entry in entries if entry.outcome is outcome] for outcome in WORST_FIRST}
    shown = {outcome: len(theirs) for outcome, theirs in kinds.items()}

    def height() -> int:
        return sum(count + (count < len(kinds[outcome])) for outcome, count in shown.items())

    while height() > room and any(shown.values()):
        shown[max(shown, key=shown.__getitem__)] -= 1
    spare, lines = max(room - height(), 0), []
    for outcome, theirs in kinds.items():
        for entry in theirs[: shown[outcome]]:
            most = MAX_LINES if len(entries) <= FEW_CASES else 2
            wrapped = _wrapped(f"{WORDS[outcome]} {entry.who}: {entry.message}", STYLES[outcome], min(most, 1 + spare))
            spare -= len(wrapped) - 1
            details = entry.details[:spare] if len(entries) <= FEW_CASES or outcome is Outcome.ERROR else ()
            spare -= len(details)
            lines += [*wrapped, *((f"    {line}", "") for line in details)]
        if more := len(theirs) - shown[outcome]:
            lines.append((f"    and {plural(more, 'more line')}", ""))
    return lines


def _counts(report: Report) -> Lines:
    lines: Lines = []
    for tool, row in list(counts(report).items())[:MAX_TOOLS]:
        found = ", ".join(f"{row[finding]} {finding}" for finding in reversed(Finding) if row[finding])
        lines += _wrapped(f"{tool}: {found}")
    if known := sum(bool(result.waived) for result in report.results):
        lines += _wrapped(f"{plural(known, 'result')} as the baseline knows them")
    return lines


def summary_lines(report: Report) -> Lines:
    head = _wrapped(title(report), "bold")
    notes = [line for note in report.notes[:3] for line in _wrapped(f"note: {note}")]
    tail = [
        ("", ""),
        *_counts(report),
        *notes,
        ("--verbose prints every case; report.html has each one's details", "dim"),
    ]
    return [*head, *_fitted(list(_entries(report)), HEIGHT - len(head) - len(tail)), *tail]
