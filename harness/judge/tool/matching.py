"""Pairs the leaks that a tool lists with those in the live table.

Totals are never compared, or a runtime's leftovers could stand in for a planted leak. With the
live table of the tool's own run, leaks are paired by address. Addresses differ between runs, so with
another run's they are paired by size, and what is left by call site or as arrays.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cache

from ...model.analysis import Origin
from ...model.records import ALLOCATIONS, Site
from ..ground_truth import Block, GroundTruth
from ..memory.origins import source_lines
from .toollog import ToolLeak, ToolLog


@dataclass
class Open:
    """A live table entry, and how much of it the tool has accounted for."""

    block: Block
    credited: int = 0

    @property
    def total(self) -> int:
        return self.block.holding.total

    @property
    def left(self) -> int:
        return self.total - self.credited

    @property
    def form(self) -> str:
        kind = self.block.holding.kind
        return "array" if kind in ("array", "mipmap") else "module" if kind in ("module", "library") else "block"


@dataclass
class Match:
    entries: list[Open]
    overstated: int = 0
    """Bytes reported beyond the size of the leaks that they stand for."""
    false: Counter[ToolLeak] = field(default_factory=Counter)
    unconfirmed: Counter[ToolLeak] = field(default_factory=Counter)

    @property
    def leaks(self) -> list[Open]:
        return [entry for entry in self.entries if entry.block.is_leak]


def _index(entries: Iterable[Open], keys: Callable[[Open], Iterable[Hashable]]) -> dict[Hashable, list[Open]]:
    """Where nothing tells two entries apart, the tool is credited with the one that is not a leak."""
    index: dict[Hashable, list[Open]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (not entry.block.is_leak, entry.block.holding.kind != "vmm")):
        for key in keys(entry):
            index[key].append(entry)
    return index


def _pair_whole(
    waiting: Counter[ToolLeak], index: dict[Hashable, list[Open]], keys: Callable[[ToolLeak], Iterable[Hashable]]
) -> None:
    for leak in waiting:
        for entries in (index.get(key, []) for key in keys(leak)):
            while entries and waiting[leak]:
                entry = entries[-1]
                count = min(waiting[leak], entry.left // max(leak.bytes, 1))
                entry.credited += count * leak.bytes
                waiting[leak] -= count
                if waiting[leak]:
                    entries.pop()


def _pair_by_bytes(
    match: Match,
    waiting: Counter[ToolLeak],
    index: dict[Hashable, list[Open]],
    keys: Callable[[ToolLeak], Iterable[Hashable]],
) -> None:
    for leak, count in waiting.items():
        entries = next((index[key] for key in keys(leak) if key in index), None) if count else None
        if entries is None:
            continue
        size = leak.bytes * count
        while size and entries:
            taken = min(size, entries[-1].left)
            entries[-1].credited += taken
            size -= taken
            if size:
                entries.pop()
        match.overstated += size
        waiting[leak] = 0


def _places_in_a_log(site: Site, origin: Origin) -> set[str]:
    """The tool gives a graph's allocation the stack of its launch, which the capture does not have."""
    return set() if site.kind == "graph" else source_lines(origin)


def _provably_freed(truth: GroundTruth) -> Callable[[ToolLeak], bool]:
    @cache
    def freed() -> list[tuple[int, int, bool, set[str]]]:
        return [
            (site.smallest, site.largest, site.kind in ("array", "mipmap"), _places_in_a_log(site, origin))
            for process in truth.processes
            for site, origin in zip(process.capture.sites, process.analysis.origins, strict=True)
            if site.freed and site.kind in ALLOCATIONS
        ]

    def test(leak: ToolLeak) -> bool:
        for smallest, largest, is_array, places in freed() if leak.form in ("block", "array") else ():
            same_place = not places or not leak.places or not places.isdisjoint(leak.places)
            same_size = smallest <= leak.bytes <= largest or (is_array and leak.bytes <= largest)
            if same_place and same_size and is_array == (leak.form == "array"):
                return True
        return False

    return test


def _is_listed_by_address(entry: Open) -> bool:
    """The tool lists a VMM allocation by its mappings, and a mipmapped array by its levels."""
    return bool(entry.block.holding.addresses) and entry.block.holding.kind not in ("vmm", "mipmap")


def _pair_by_address(match: Match, waiting: Counter[ToolLeak], log: ToolLog) -> None:
    """A leak inside a block is not that block: it is a part that the program's own arena handed out."""
    blocks: dict[tuple[str, int], list[Open]] = defaultdict(list)
    for entry in filter(_is_listed_by_address, match.entries):
        for address in entry.block.holding.addresses:
            blocks[entry.form, address].append(entry)  # processes, and one process's contexts, may reuse an address
    for leak, addresses in log.addresses.items():
        for address in addresses if leak.form in ("block", "array") else ():
            if holders := blocks.get((leak.form, address)):
                holder = max(holders, key=lambda e: (e.left > 0, e.block.holding.bytes == leak.bytes))
                credit = min(leak.bytes, holder.block.holding.bytes, holder.left)
                holder.credited += credit
                match.overstated += leak.bytes - credit
                waiting[leak] -= 1


def match_leaks(truth: GroundTruth, log: ToolLog) -> Match:
    match, waiting = Match([Open(block) for block in truth.blocks]), Counter(log.leaks)
    _pair_by_address(match, waiting, log)
    # One pair proves that the two sets of addresses are comparable. Without one, sizes must do.
    proven = {entry.form for entry in match.entries if entry.credited}
    sized = [e for e in match.entries if e.total and not (e.form in proven and _is_listed_by_address(e))]

    def size_of(entry: Open) -> int:
        return entry.block.holding.bytes

    by_both = _index(sized, lambda e: [(e.form, size_of(e), e.block.origin.site)])
    _pair_whole(waiting, by_both, lambda leak: [(leak.form, leak.bytes, place) for place in leak.places])
    # An array's size may be misreported, so one with a known site must not pair with another by size.
    arrays = _index((e for e in sized if e.form == "array" and e.left), lambda e: [e.block.origin.site])
    _pair_by_bytes(match, waiting, arrays, lambda leak: leak.places if leak.form == "array" else ())
    by_size = _index(sized, lambda e: [(e.form, size_of(e))])
    _pair_whole(waiting, by_size, lambda leak: [(leak.form, leak.bytes)])

    is_freed = _provably_freed(truth)
    unpaired = [entry for entry in sized if entry.left]
    by_site = _index(unpaired, lambda e: [(e.form, e.block.origin.site), *(["array"] if e.form == "array" else [])])
    _pair_by_bytes(match, waiting, by_site, lambda leak: [*((leak.form, place) for place in leak.places), leak.form])
    held = {(entry.form, entry.block.origin.site) for entry in match.entries if entry.form != "module"}
    # The tool lists a VMM allocation once for each mapping of it, at the line that mapped it.
    mappable = {size_of(entry) for entry in sized if entry.block.holding.kind == "vmm"}
    for leak, count in (+waiting).items():
        if is_freed(leak):
            match.false[leak] = count
        elif leak.bytes in mappable or any((leak.form, place) in held for place in leak.places):
            match.overstated += leak.bytes * count
        else:
            match.unconfirmed[leak] = count
    return match
