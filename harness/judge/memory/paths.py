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

    facts: Site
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


def _weight(site: ResolvedSite) -> tuple[int, int]:
    return site.pile.bytes if site.pile else 0, sum(holding.total for holding in site.holdings)


class Path(Struct, frozen=True, eq=False):
    """Sites that the user sees as one: other ways through a library, from the same lines."""

    sites: Sequence[ResolvedSite]

    @property
    def origin(self) -> Origin:
        """That of the site with the largest pile, or else of the one that holds most."""
        return max(self.sites, key=_weight).origin

    @property
    def holdings(self) -> list[Holding]:
        return [holding for site in self.sites for holding in site.holdings]

    def parts(self, is_leak: bool) -> tuple[Part, ...]:
        return tuple([Part(holding, each.origin, is_leak) for each in self.sites for holding in each.holdings])

    @property
    def piled(self) -> list[ResolvedSite]:
        """Those that grow, or else those that accumulate."""
        piled = [site for site in self.sites if site.pile]
        return [site for site in piled if site.pile and site.pile.trend == "abandoned"] or piled

    @property
    def pile(self) -> Pile | None:
        """Accumulation of a few MiB is not worth an item."""
        if not (piles := [site.pile for site in self.piled if site.pile]):
            return None
        pile = together(piles)
        least = {"abandoned": 0, "unrecorded": LEAST_GROWTH_BYTES}.get(pile.trend, LEAST_RISE_BYTES)
        return pile if pile.bytes >= least else None

    @property
    def holder(self) -> Holder | None:
        """The one that holds most of its bytes."""
        counts: Counter[Holder] = Counter()
        sizes: Counter[Holder] = Counter()
        for facts in (site.facts for site in self.piled or self.sites):
            if facts.holder and facts.holder.container:
                holder = replace(facts.holder, objects=0, shape="", nbytes=0)
                counts[holder] += facts.holder.objects
                sizes[holder] += facts.holder.objects * facts.largest
        return next((replace(holder, objects=counts[holder]) for holder, _ in sizes.most_common(1)), None)


def resolve_sites(capture: Capture) -> list[ResolvedSite]:
    origins = read_origins(capture)
    held: dict[int, list[Holding]] = defaultdict(list)
    for holding in capture.holdings:
        held[holding.site].append(holding)
    return [ResolvedSite(each, origins[index], held.get(index, ())) for index, each in enumerate(capture.sites)]


def grouped(sites: Iterable[ResolvedSite], key: Callable[[ResolvedSite], Hashable]) -> list[Path]:
    groups: dict[Hashable, list[ResolvedSite]] = defaultdict(list)
    for site in sites:
        groups[key(site)].append(site)
    return [Path(group) for group in groups.values()]


def by_path(site: ResolvedSite) -> Hashable:
    origin, facts = site.origin, site.facts
    return origin.path, origin.library, origin.called, origin.owner, origin.device, facts.kind, facts.on_host
