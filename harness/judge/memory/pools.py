"""Decides which pools the capture saw into, and which of the driver's blocks back them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ...model.analysis import Opacity, PoolState
from ...model.records import ALLOCATIONS, Capture, Pool
from ...model.units import PAGE
from .growth import GENERATIONS
from .libraries import NVHPC, OPENMP, library_named
from .paths import ResolvedSite

RESERVE_SLACK = 2 * PAGE
"""By how much a pool's blocks may pass the reserve that it gives itself."""


def held_bytes(sites: Sequence[ResolvedSite]) -> int:
    return sum(holding.total for site in sites for holding in site.holdings)


def bytes_at_peak(sites: Sequence[ResolvedSite]) -> int:
    return sum(site.facts.peak_bytes for site in sites)


def _most_held(sites: Sequence[ResolvedSite]) -> int:
    return max(held_bytes(sites), bytes_at_peak(sites))


@dataclass(frozen=True)
class SeenPool:
    record: Pool
    backing: Sequence[ResolvedSite]
    contents: Sequence[ResolvedSite]

    @property
    def reserved(self) -> int:
        return _most_held(self.backing)

    def remedy(self, spare: int) -> str:
        """For so many bytes that are free in the pool, but of no use. None is given that is in force already."""
        library = library_named(self.record.name)
        if 2 * _most_held([site for site in self.backing if site.facts.captured]) > spare:
            return "most of it is in graphs' private pools, so let the graphs share one, or keep fewer"
        if 2 * self.record.other_streams > spare:
            return "each stream has a cache of its own, so use fewer streams, or empty the cache when one is done"
        can_expand = library.expand and not any(site.facts.kind == "vmm" for site in self.backing)
        return f"{library.expand}, or {library.defragment}" if can_expand else library.defragment


def _takes_for_a_pool(site: ResolvedSite) -> bool:
    """Not what another library took on its behalf, such as cuBLAS for a handle."""
    origin = site.origin
    is_its_own = origin.owner == origin.asker or origin.asker == OPENMP  # whose blocks have no owner while it is opaque
    return site.facts.kind in ALLOCATIONS and is_its_own and library_named(origin.asker).cache_switch is not None


def _is_hooked(site: ResolvedSite) -> bool:
    pattern = library_named(site.origin.asker).pool_function
    return any(re.search(pattern, frame.function) for frame in site.origin.frames)


def _opacity(record: Pool, backing: Sequence[ResolvedSite], capture: Capture) -> Opacity | None:
    if record.warning != "none":
        return record.warning
    if record.most_reserved is None:
        return None
    # An allocation that failed part way may have taken more for a moment, and given it back.
    ran_out = any(mark.name == "out-of-memory" for mark in capture.marks)
    taken = held_bytes(backing) if ran_out else _most_held(backing)
    if taken > record.most_reserved + RESERVE_SLACK:
        return "bypassed"
    return "events" if record.held_bytes > record.most_reserved else None


class Pools:
    def __init__(self, capture: Capture, sites: Sequence[ResolvedSite]) -> None:
        self._blocks: dict[str, list[ResolvedSite]] = defaultdict(list)
        contents: dict[str, list[ResolvedSite]] = defaultdict(list)
        for site in sites:
            if site.facts.pool:
                contents[site.facts.pool].append(site)
            elif site.origin.asker and _takes_for_a_pool(site):
                self._blocks[site.origin.asker].append(site)

        self.seen: dict[str, SeenPool] = {}
        self._opacity: dict[str, Opacity] = {}
        self._backing: set[int] = set()
        for record in capture.pools:
            hooked = list(filter(_is_hooked, self._blocks.get(record.name, ())))
            backing = [site for site in hooked if not site.facts.on_host]
            if opacity := _opacity(record, backing, capture):
                self._opacity[record.name] = opacity
            else:
                self.seen[record.name] = SeenPool(record, backing, contents[record.name])
                self._backing.update(map(id, hooked if record.sees_host else backing))
        if NVHPC not in self._opacity and any(site.facts.kind == "acc-mapping" for site in sites):
            self._blocks.pop(NVHPC, None)  # it reports its mappings, though it has no figures of its own
        graphs = sum(facts.most_at_once for facts in capture.sites if facts.kind == "graph-exec")
        self._keeps_graphs = graphs + capture.unfinished_captures >= GENERATIONS

    def is_backing(self, site: ResolvedSite) -> bool:
        """Of a pool whose contents are known, so that its size says nothing of the program's needs."""
        return id(site) in self._backing

    def is_private(self, site: ResolvedSite) -> bool:
        """A graph's blocks cannot be given back while it lives, or ever if its capture failed. So they are no cache."""
        return site.facts.captured and self._keeps_graphs

    def opaque(self) -> Iterator[PoolState]:
        """With what a framework keeps beside the pool that is hooked."""
        for name in {**self._blocks, **self._opacity}:
            rest = [site for site in self._blocks.get(name, ()) if not self.is_backing(site)]
            for on_host in (False, True):
                theirs = [site for site in rest if site.facts.on_host == on_host]
                size = _most_held(theirs)
                opacity = None if on_host else self._opacity.get(name)
                least = PAGE if on_host or name in self.seen else 1
                if opacity or size >= least:
                    library = library_named(name)
                    remedies = {"cache_switch": library.cache_switch, "needs_agent": library.needs_agent}
                    yield replace(PoolState(name, size, opacity or "unhooked", on_host=on_host), **remedies)
