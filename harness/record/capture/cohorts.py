"""Sums up the blocks that a site held when it last allocated, in a bounded number of cohorts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from typing import Any, NamedTuple

from ...model.records import Cohort, Site, Use
from .holdings import is_live
from .layout import CONSTANTS

NEVER = 1 << 62


class _Block(NamedTuple):
    serial: int
    used: int
    """Both by the process's count of allocations."""
    is_seen: bool
    work: int
    age: int
    bytes: int
    is_kept: bool


def _block(entry: Any, site: Site, header: Any) -> _Block:
    """In a program that runs a kernel, the copies before the first one are no work."""
    used = NEVER if entry.used == CONSTANTS["USE_UNKNOWN"] else max(entry.used, header.unseen_use)
    is_seen = used == entry.used and used != header.unseen_use
    work = max(entry.work, 0) if header.launches else -entry.work
    age = max(site.allocated - entry.nth + 1, 1)
    return _Block(entry.serial, used, is_seen, work, age, entry.bytes, is_live(entry))


def _generations(blocks: Iterable[_Block]) -> Iterator[int]:
    """The length of the longest chain that ends in each block. They come oldest first."""
    this_step: list[tuple[int, int]] = []
    in_use: list[tuple[int, int]] = []
    work, longest = None, 0
    for block in blocks:
        if block.work != work:
            while this_step:
                heappush(in_use, this_step.pop())
            work = block.work
        while in_use and in_use[0][0] < block.serial:
            longest = max(longest, heappop(in_use)[1])
        this_step.append((block.used, longest + 1))
        yield longest + 1


def _use(block: _Block, site: Site) -> Use:
    if block.used < site.last.allocations:
        return "idle"
    return "used" if block.is_seen else "unknown"


def cohorts_of(entries: Sequence[Any], site: Site, header: Any) -> list[Cohort]:
    """An array with no bytes has been deleted, or is a second name for another."""
    real = (entry for entry in entries if entry.bytes or site.kind != "tensor")
    blocks = sorted(_block(entry, site, header) for entry in real)
    groups: dict[tuple[int, Use], list[tuple[_Block, int, bool]]] = defaultdict(list)
    last_work = last_idle_work = None
    for block, generation in zip(blocks, _generations(blocks), strict=True):
        use, lives = _use(block, site), (block.age - 1) // max(site.longest_life, 1)
        is_first = block.work != (last_idle_work if use == "idle" else last_work)
        groups[lives.bit_length(), use].append((block, generation, is_first))
        last_work, last_idle_work = block.work, block.work if use == "idle" else last_idle_work

    cohorts = []
    for (_, use), group in groups.items():
        theirs, generations, begins_step = zip(*group, strict=True)
        sizes, kept = [each.bytes for each in theirs], [each.bytes for each in theirs if each.is_kept]
        tallies = len(sizes), sum(sizes), len(kept), sum(kept)
        cohorts.append(Cohort(use, theirs[0].age, generations[-1], sum(begins_step), *tallies))
    return cohorts
