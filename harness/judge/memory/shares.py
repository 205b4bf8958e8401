"""Who held the memory at the peak, and who holds it now. A pool's known contents stand for its blocks."""

from collections.abc import Iterable, Iterator, Sequence

from ...model.analysis import Holdings, Item, Origin, Share
from ...model.records import Capture
from .growth import was_cut_short
from .paths import Path, ResolvedSite, by_path, grouped
from .pools import Pools, bytes_at_peak, held_bytes
from .roles import role_of


def _idle_bytes(resolved: ResolvedSite, capture: Capture) -> int:
    """A program that was cut short had no chance to use anything again, so there only what piled up counts."""
    is_the_programs = role_of(resolved) != "workspaces" and not resolved.origin.owner
    idle = min(resolved.site.idle_at_peak, resolved.site.peak_bytes) if is_the_programs else 0
    if not was_cut_short(capture):
        return idle
    return min(idle, resolved.pile.bytes) if resolved.pile and resolved.pile.trend == "abandoned" else 0


def _share(path: Path, capture: Capture) -> Share:
    resolved_sites = sorted(path.resolved_sites, key=lambda resolved: -resolved.site.peak_bytes)
    return Share(
        bytes_at_peak(resolved_sites),
        sum(resolved.site.peak_count for resolved in resolved_sites),
        resolved_sites[0].origin,
        role=role_of(resolved_sites[0]),
        idle_bytes=sum(_idle_bytes(resolved, capture) for resolved in resolved_sites),
        parts=tuple((resolved.origin, resolved.site.peak_bytes) for resolved in resolved_sites),
    )


def _shares(resolved_sites: Iterable[ResolvedSite], capture: Capture) -> Iterator[Share]:
    at_the_peak = (resolved for resolved in resolved_sites if resolved.site.peak_bytes > 0)
    return (
        _share(path, capture) for path in grouped(at_the_peak, lambda resolved: (by_path(resolved), role_of(resolved)))
    )


def peak_shares(resolved_sites: Sequence[ResolvedSite], pools: Pools, capture: Capture) -> tuple[Share, ...]:
    """A pool's contents are those at its own peak, so they are used only if they fit its blocks at the process's."""
    shares: list[Share] = []
    replaced: set[int] = set()
    for name, pool in pools.seen.items():
        spare = bytes_at_peak(pool.backing) - bytes_at_peak(pool.contents)
        if pool.backing and spare >= 0:
            replaced |= set(map(id, pool.backing))
            shares += _shares(pool.contents, capture)
            if spare:
                shares.append(Share(spare, 0, Origin("free in the pool", library=name), role="free in the pool"))
    return (*_shares((m for m in resolved_sites if not m.site.pool and id(m) not in replaced), capture), *shares)


def _paths(resolved_sites: Sequence[ResolvedSite], pools: Pools) -> list[Path]:
    sites = (
        resolved for resolved in resolved_sites if resolved.site.allocated and resolved.site.pool in ("", *pools.seen)
    )
    return grouped(
        (resolved for resolved in sites if resolved.site.most_bytes and not pools.is_backing(resolved)), by_path
    )


def own_peaks(resolved_sites: Sequence[ResolvedSite], pools: Pools) -> tuple[Share, ...]:
    def own_peak(path: Path) -> Share:
        sites = [resolved.site for resolved in path.resolved_sites]
        return Share(sum(each.most_bytes for each in sites), sum(each.most_at_once for each in sites), path.origin)

    return tuple(map(own_peak, _paths(resolved_sites, pools)))


def holdings(resolved_sites: Sequence[ResolvedSite], pools: Pools, items: Sequence[Item]) -> Iterator[Holdings]:
    piles = {item.source: item for item in reversed(items) if item.trend}
    for path in _paths(resolved_sites, pools):
        size = held_bytes(path.resolved_sites) + sum(each.count * each.price for each in path.holdings)
        objects, on_host = sum(each.count for each in path.holdings), path.resolved_sites[0].site.on_host
        if size:
            yield Holdings(path.origin, size, objects, on_host, piles.get(path.origin.source))
