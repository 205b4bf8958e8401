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


def _is_bounded(resolved: ResolvedSite, pile: Pile) -> bool:
    site, origin = resolved.site, resolved.origin
    if site.holder and site.holder.bounded:
        return True
    is_frameworks_own = site.api == WORKSPACE or origin.owner not in (None, origin.asker)
    is_cached = site.kind in ALLOCATIONS and (origin.owner is not None or not pile.kept_objects)
    needs_ever_larger_blocks = is_cached and 2 * site.outgrown > site.allocated
    is_anothers_memory = site.kind in MAPPINGS and origin.owner is not None
    return is_frameworks_own or needs_ever_larger_blocks or is_anothers_memory


def _pile_of(resolved: ResolvedSite, capture: Capture) -> Pile | None:
    pile = growth(resolved.site)
    if pile and not _is_bounded(resolved, pile):
        return pile
    rising = accumulation(resolved.site, capture)
    if rising and rising.still_rising:
        return rising
    return pile._replace(trend="bounded", rose=True) if pile else rising


def _is_lost_at_every_step(resolved: ResolvedSite, pile: Pile, capture: Capture) -> bool:
    """What the program had to free itself, and never did, needs no least size."""
    is_the_programs = resolved.site.kind != "tensor" and not resolved.origin.owner
    return is_the_programs and not capture.stopped and pile.kept_objects >= GENERATIONS


def _weight(resolved: ResolvedSite, pile: Pile) -> int:
    """A handle counts even where the meter showed nothing for it."""
    is_handle = bool(resolved.site.cause)
    return max(pile.bytes, pile.objects * LEAST_HANDLE_BYTES) if is_handle else pile.bytes


def _with_pile(resolved: ResolvedSite, pile: Pile) -> ResolvedSite:
    return resolved._replace(pile=pile._replace(per_second=pace_of(resolved.site)))


def with_piles(
    resolved_sites: Sequence[ResolvedSite], capture: Capture, models: Models | None = None
) -> list[ResolvedSite]:
    found = [(resolved, _pile_of(resolved, capture)) for resolved in resolved_sites]
    found = [
        (resolved, None if pile and models and models.explains(resolved, pile) else pile) for resolved, pile in found
    ]
    growing = [(resolved, pile) for resolved, pile in found if pile and pile.trend == "abandoned"]
    small = [(resolved, pile) for resolved, pile in growing if not _is_lost_at_every_step(resolved, pile, capture)]
    total = sum(_weight(resolved, pile) for resolved, pile in small)
    too_small = {id(resolved) for resolved, _ in small} if total < LEAST_GROWTH_BYTES else set()
    return [
        _with_pile(resolved, pile) if pile and id(resolved) not in too_small else resolved for resolved, pile in found
    ]
