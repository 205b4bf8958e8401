"""Who held the memory at the peak, and who holds it now. A pool's known contents stand for its blocks."""

from collections.abc import Iterable, Iterator, Sequence

from ...model.analysis import Holdings, Item, Origin, Share
from ...model.records import Capture
from .growth import was_cut_short
from .paths import Path, ResolvedSite, by_path, grouped
from .pools import Pools, bytes_at_peak, held_bytes
from .roles import role_of


def _idle_bytes(site: ResolvedSite, capture: Capture) -> int:
    """A program that was cut short had no chance to use anything again, so there only what piled up counts."""
    is_the_programs = role_of(site) != "workspaces" and not site.origin.owner
    idle = min(site.facts.idle_at_peak, site.facts.peak_bytes) if is_the_programs else 0
    if not was_cut_short(capture):
        return idle
    return min(idle, site.pile.bytes) if site.pile and site.pile.trend == "abandoned" else 0


def _share(path: Path, capture: Capture) -> Share:
    sites = sorted(path.sites, key=lambda site: -site.facts.peak_bytes)
    return Share(
        bytes_at_peak(sites),
        sum(site.facts.peak_count for site in sites),
        sites[0].origin,
        role=role_of(sites[0]),
        idle_bytes=sum(_idle_bytes(site, capture) for site in sites),
        parts=tuple((site.origin, site.facts.peak_bytes) for site in sites),
    )


def _shares(sites: Iterable[ResolvedSite], capture: Capture) -> Iterator[Share]:
    at_the_peak = (site for site in sites if site.facts.peak_bytes > 0)
    return (_share(path, capture) for path in grouped(at_the_peak, lambda site: (by_path(site), role_of(site))))


def peak_shares(sites: Sequence[ResolvedSite], pools: Pools, capture: Capture) -> tuple[Share, ...]:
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
    return (*_shares((site for site in sites if not site.facts.pool and id(site) not in replaced), capture), *shares)


def _paths(sites: Sequence[ResolvedSite], pools: Pools) -> list[Path]:
    chosen = (site for site in sites if site.facts.allocated and site.facts.pool in ("", *pools.seen))
    return grouped((site for site in chosen if site.facts.most_bytes and not pools.is_backing(site)), by_path)


def own_peaks(sites: Sequence[ResolvedSite], pools: Pools) -> tuple[Share, ...]:
    def own_peak(path: Path) -> Share:
        facts = [site.facts for site in path.sites]
        return Share(sum(each.most_bytes for each in facts), sum(each.most_at_once for each in facts), path.origin)

    return tuple(map(own_peak, _paths(sites, pools)))


def holdings(sites: Sequence[ResolvedSite], pools: Pools, items: Sequence[Item]) -> Iterator[Holdings]:
    piles = {item.source: item for item in reversed(items) if item.trend}
    for path in _paths(sites, pools):
        size = held_bytes(path.sites) + sum(each.count * each.price for each in path.holdings)
        objects, on_host = sum(each.count for each in path.holdings), path.sites[0].facts.on_host
        if size:
            yield Holdings(path.origin, size, objects, on_host, piles.get(path.origin.source))
