"""Live memory over time: the largest paths, and each pool's contents beside its reserve."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from ...model.analysis import History, Origin
from ...model.records import Capture, Site
from .paths import ResolvedSite, grouped, resolve_sites
from .pools import Pools, bytes_at_peak

MAX_LAYERS = 7


class _Grid(NamedTuple):
    """The moments at which every site was sampled. The last one lies at or past the end."""

    step: int
    points: int
    peak: int | None
    """The point that is given the figures of the peak, which may have been too brief for any sample."""
    pool: str
    """Whose peak that is. It is empty for the process's."""

    def at(self, microseconds: int) -> int:
        return min(-(-microseconds // self.step), self.points - 1)

    def total(self, sites: Sequence[ResolvedSite]) -> list[int]:
        changes = [0] * self.points
        for site in sites:
            before = 0
            for microseconds, level in site.facts.levels:
                changes[self.at(microseconds)] += level - before
                before = level
        levels = list(accumulate(changes))
        if self.peak is not None and all(site.facts.pool == self.pool for site in sites):
            levels[self.at(self.peak)] = bytes_at_peak(sites)
        return levels


def _last_change(site: Site) -> int:
    return site.levels[-1][0] if site.levels else 0


def _as_named(site: ResolvedSite) -> object:
    return site.facts.pool, site.origin.owner, site.origin.path or site.origin.called


def history_of(capture: Capture) -> History | None:
    if not capture.level_microseconds:
        return None
    end = max(capture.end.microseconds, *map(_last_change, capture.sites))
    step, sites = capture.level_microseconds, resolve_sites(capture)
    pools = Pools(capture, sites)
    filled = {name: pool for name, pool in pools.seen.items() if pool.backing}
    # A reserve reaches its peak early and stays there, so it is the contents' peak that is marked.
    fullest = max((pool.record for pool in filled.values()), key=lambda record: record.peak_bytes, default=None)
    grid = _Grid(step, -(-end // step) + 1, (fullest or capture).peak_microseconds, fullest.name if fullest else "")

    chosen = (site for site in sites if site.facts.levels or site.facts.peak_bytes)
    shown = (site for site in chosen if site.facts.pool in ("", *filled) and not pools.is_backing(site))
    paths = sorted(((grid.total(path.sites), path) for path in grouped(shown, _as_named)), key=lambda e: -sum(e[0]))
    layers: list[tuple[Origin | None, Sequence[int]]] = [(path.origin, levels) for levels, path in paths[:MAX_LAYERS]]
    if rest := [levels for levels, _ in paths[MAX_LAYERS:]]:
        layers.append((None, list(map(sum, zip(*rest, strict=True)))))

    in_pools = []
    for name, pool in filled.items():
        used = grid.total(pool.contents)
        in_pools.append((name, used, list(map(max, used, grid.total(pool.backing)))))
    return History(step, layers, in_pools, None if grid.peak is None else grid.at(grid.peak) * step)
