"""Holds a case's declaration against the live table. A disagreement is the harness's error, not the tool's."""

from collections import Counter

from ...model.cases import Case
from ...model.reasons import Reason, Why
from ..ground_truth import GroundTruth


def hidden_leaks(case: Case | None, rank: int, world_size: int) -> Counter[int]:
    """Sizes and counts of the declared leaks that the live table cannot see."""
    hidden: Counter[int] = Counter()
    for leak in case.leaks or () if case else ():
        if case and leak.hidden:
            hidden[leak.bytes or case.block_bytes or 0] += leak.count_on(rank, world_size)
    return +hidden


def _live_table_leaks(truth: GroundTruth, libraries: set[str]) -> tuple[Counter[int], set[str | None]]:
    seen: Counter[int] = Counter()
    for block in truth.lost_parts:
        seen[block.holding.bytes] += block.holding.count if block.holding.kind != "region" else 0  # those are `hidden`
    for block in truth.blocks:
        if block.is_leak and not block.origin.owner and block.origin.library not in libraries:
            seen[block.holding.bytes] += block.holding.count
    return +seen, {block.origin.library for block in truth.blocks if block.is_leak}


def disagreement(case: Case | None, truth: GroundTruth, rank: int, world_size: int) -> Reason | None:
    if case is None or case.leaks is None:
        return None
    libraries = {leak.library for leak in case.leaks if leak.library}
    seen, leaking = _live_table_leaks(truth, libraries)
    differences = [Why.NO_LEAK_THROUGH(library=library) for library in sorted(libraries) if library not in leaking]
    for leak in case.leaks:
        if leak.hidden or leak.library:
            continue
        declared, wanted = leak.bytes or case.block_bytes or 0, leak.count_on(rank, world_size)
        for found in sorted(seen):
            taken = min(wanted, seen[found]) if declared <= found <= declared + leak.padding else 0
            seen[found] -= taken
            wanted -= taken
        if wanted:
            differences.append(Why.LIVE_TABLE_LACKS(count=wanted, bytes=declared))
    differences += [Why.UNDECLARED(count=count, bytes=found) for found, count in (+seen).most_common(3)]
    return Why.DECLARATION_DISAGREES(differences=differences) if differences else None
