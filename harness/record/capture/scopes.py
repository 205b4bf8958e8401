"""Joins what a journal says of each test with what the probe saw of it, and reads the ranges."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ...model.records import RANGE_SEPARATOR, Holder, Scope
from .chunks import Chunks, text
from .holdings import Gatherer, is_freed_late, is_live, named_in


def read_ranges(chunks: Chunks) -> dict[int, Scope]:
    """By position. A parent comes before its children."""
    ranges: dict[int, Scope] = {}
    for position, raw in chunks.each("range").items():
        name = re.sub(r"\d+", "#", text(raw.name)) if raw.varies else text(raw.name)
        name = f"{ranges[raw.parent].name}{RANGE_SEPARATOR}{name}" if raw.parent else name
        ended = raw.ended_ns // 1000 if raw.ended_ns > 0 else None
        ranges[position] = Scope(name, "range", began=raw.began_ns // 1000, ended=ended, count=raw.count)
    return ranges


def kept_by_range(entries: Iterable[Any], ranges: Mapping[int, Scope]) -> dict[int, list[tuple[str, int]]]:
    """For each site's position, the bytes that it still holds from each range."""
    kept: dict[int, Counter[str]] = defaultdict(Counter)
    for entry in entries if ranges else ():
        if entry.range:
            kept[named_in(entry)][ranges[entry.range].name] += entry.bytes
    return {site: sizes.most_common() for site, sizes in kept.items()}


def fill_scopes(
    scopes: Mapping[int, Scope],
    chunks: Chunks,
    entries: Iterable[Any],
    gatherer: Gatherer,
    holders: Mapping[int, list[tuple[int, Holder]]],
) -> None:
    """`scopes` are by their line in the journal, and `holders` by their position."""
    allocated_in: dict[int, list[Any]] = defaultdict(list)
    for entry in entries if scopes else ():
        allocated_in[entry.scope].append(entry)
    for position, raw in chunks.each("scope").items():
        if scope := scopes.get(raw.line):
            scope.began, scope.ended = raw.began_ns // 1000, raw.ended_ns // 1000 if raw.closed else None
            scope.peak_bytes, scope.sampled = max(raw.peak, raw.level), bool(raw.guessed)
            scope.holders = holders.get(position, [])
            if theirs := allocated_in.get(position):
                scope.holdings = gatherer.holdings(filter(is_live, theirs))
                scope.freed_late = gatherer.holdings(filter(is_freed_late, theirs))
