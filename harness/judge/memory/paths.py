"""Gathers sites into paths, as the user sees them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ...model.analysis import Origin, Part, Rate
from ...model.records import Capture, Holder, Holding, Site
from .growth import LEAST_GROWTH_BYTES, Pile
from .origins import read_origins
from .rises import LEAST_RISE_BYTES


class ResolvedSite(NamedTuple):
    """A site, with what its stack says, what it never gave back, and what piled up there."""

    site: Site
    origin: Origin
    holdings: Sequence[Holding]
    pile: Pile | None = None


def together(piles: Sequence[Pile]) -> Pile:
    """It has the trend and the clock of the largest."""
    largest = max(piles, key=lambda pile: pile.bytes)
    rates = [pile.rate for pile in piles if pile.rate.unit == largest.rate.unit]
    return Pile(
        largest.trend,
        Rate(sum(rate.bytes for rate in rates), max(rate.steps for rate in rates), largest.rate.unit),
        max(pile.generations for pile in piles),
        sum(pile.objects for pile in piles),
        sum(pile.bytes for pile in piles),
        sum(pile.kept_objects for pile in piles),
        sum(pile.kept_bytes for pile in piles),
        any(pile.still_rising for pile in piles),
        per_second=sum(pile.per_second for pile in piles),
    )


def _weight(resolved: ResolvedSite) -> tuple[int, int]:
    return resolved.pile.bytes if resolved.pile else 0, sum(holding.total for holding in resolved.holdings)


class Path(Struct, frozen=True, eq=False):
    """Sites that the user sees as one: other ways through a library, from the same lines."""

    resolved_sites: Sequence[ResolvedSite]

    @property
    def origin(self) -> Origin:
        """That of the site with the largest pile, or else of the one that holds most."""
        return max(self.resolved_sites, key=_weight).origin

    @property
    def holdings(self) -> list[Holding]:
        return [holding for resolved in self.resolved_sites for holding in resolved.holdings]

    def parts(self, is_leak: bool) -> tuple[Part, ...]:
        return tuple([Part(holding, each.origin, is_leak) for each in self.resolved_sites for holding in each.holdings])

    @property
    def piled(self) -> list[ResolvedSite]:
        """Those that grow, or else those that accumulate."""
        piled = [resolved for resolved in self.resolved_sites if resolved.pile]
        return [resolved for resolved in piled if resolved.pile and resolved.pile.trend == "abandoned"] or piled

    @property
    def pile(self) -> Pile | None:
        """Accumulation of a few MiB is not worth an item."""
        if not (piles := [resolved.pile for resolved in self.piled if resolved.pile]):
            return None
        pile = together(piles)
        least = {"abandoned": 0, "unrecorded": LEAST_GROWTH_BYTES}.get(pile.trend, LEAST_RISE_BYTES)
        return pile if pile.bytes >= least else None

    @property
    def holder(self) -> Holder | None:
        """The one that holds most of its bytes."""
        counts: Counter[Holder] = Counter()
        sizes: Counter[Holder] = Counter()
        for site in (resolved.site for resolved in self.piled or self.resolved_sites):
            if site.holder and site.holder.container:
                holder = replace(site.holder, objects=0, shape="", nbytes=0)
                counts[holder] += site.holder.objects
                sizes[holder] += site.holder.objects * site.largest
        return next((replace(holder, objects=counts[holder]) for holder, _ in sizes.most_common(1)), None)


def resolve_sites(capture: Capture) -> list[ResolvedSite]:
    origins = read_origins(capture)
    held: dict[int, list[Holding]] = defaultdict(list)
    for holding in capture.holdings:
        held[holding.site].append(holding)
    return [ResolvedSite(each, origins[index], held.get(index, ())) for index, each in enumerate(capture.sites)]


def grouped(resolved_sites: Iterable[ResolvedSite], key: Callable[[ResolvedSite], Hashable]) -> list[Path]:
    groups: dict[Hashable, list[ResolvedSite]] = defaultdict(list)
    for resolved in resolved_sites:
        groups[key(resolved)].append(resolved)
    return [Path(group) for group in groups.values()]


def by_path(resolved: ResolvedSite) -> Hashable:
    origin, site = resolved.origin, resolved.site
    return origin.path, origin.library, origin.called, origin.owner, origin.device, site.kind, site.on_host
