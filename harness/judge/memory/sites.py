"""Gives each site its pile, if it has one that is worth a user's attention."""

from collections.abc import Sequence

from ...model.records import ALLOCATIONS, MAPPINGS, Capture
from ...model.units import KIB
from .growth import GENERATIONS, LEAST_GROWTH_BYTES, Pile, accumulation, growth
from .paths import ResolvedSite
from .set_up import Models
from .trends import pace_of

LEAST_HANDLE_BYTES = KIB
"""What a handle counts as, though the meter shows nothing for it."""
WORKSPACE = "workspace"


def _is_bounded(site: ResolvedSite, pile: Pile) -> bool:
    facts, origin = site.facts, site.origin
    if facts.holder and facts.holder.bounded:
        return True
    is_frameworks_own = facts.api == WORKSPACE or origin.owner not in (None, origin.asker)
    is_cached = facts.kind in ALLOCATIONS and (origin.owner is not None or not pile.kept_objects)
    needs_ever_larger_blocks = is_cached and 2 * facts.outgrown > facts.allocated
    is_anothers_memory = facts.kind in MAPPINGS and origin.owner is not None
    return is_frameworks_own or needs_ever_larger_blocks or is_anothers_memory


def _pile_of(site: ResolvedSite, capture: Capture) -> Pile | None:
    pile = growth(site.facts)
    if pile and not _is_bounded(site, pile):
        return pile
    rising = accumulation(site.facts, capture)
    if rising and rising.still_rising:
        return rising
    return pile._replace(trend="bounded", rose=True) if pile else rising


def _is_lost_at_every_step(site: ResolvedSite, pile: Pile, capture: Capture) -> bool:
    """What the program had to free itself, and never did, needs no least size."""
    is_the_programs = site.facts.kind != "tensor" and not site.origin.owner
    return is_the_programs and not capture.stopped and pile.kept_objects >= GENERATIONS


def _weight(site: ResolvedSite, pile: Pile) -> int:
    """A handle counts even where the meter showed nothing for it."""
    is_handle = bool(site.facts.cause)
    return max(pile.bytes, pile.objects * LEAST_HANDLE_BYTES) if is_handle else pile.bytes


def _with_pile(site: ResolvedSite, pile: Pile) -> ResolvedSite:
    return site._replace(pile=pile._replace(per_second=pace_of(site.facts)))


def with_piles(sites: Sequence[ResolvedSite], capture: Capture, models: Models | None = None) -> list[ResolvedSite]:
    found = [(site, _pile_of(site, capture)) for site in sites]
    found = [(site, None if pile and models and models.explains(site, pile) else pile) for site, pile in found]
    growing = [(site, pile) for site, pile in found if pile and pile.trend == "abandoned"]
    small = [(site, pile) for site, pile in growing if not _is_lost_at_every_step(site, pile, capture)]
    total = sum(_weight(site, pile) for site, pile in small)
    too_small = {id(site) for site, _ in small} if total < LEAST_GROWTH_BYTES else set()
    return [_with_pile(site, pile) if pile and id(site) not in too_small else site for site, pile in found]
