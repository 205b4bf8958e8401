"""Fills in the prices of handles for which the probe has no reading."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model.records import Capture, Cohort
from ...model.units import PAGE
from .libraries import library_named
from .paths import ResolvedSite


def _between_calls(capture: Capture, meter: int) -> int:
    """What the meter gained that neither a call nor a block explains."""
    charged = sum(site.charged[meter] for site in capture.sites)
    plain = sum(holding.total for holding in capture.holdings if holding.kind == "device")
    blocks = capture.metered_live_bytes + max(capture.page_bytes - plain, 0)
    return capture.measured[meter] - charged - blocks - capture.pool_reserved - capture.graph_reserved


def _survivors(site: ResolvedSite) -> int:
    return sum(cohort.objects for cohort in site.facts.cohorts)


def _dearer(site: ResolvedSite, each: int) -> list[Cohort]:
    return [
        replace(
            cohort,
            bytes=cohort.bytes + each * cohort.objects,
            kept_bytes=cohort.kept_bytes + each * cohort.kept_objects,
        )
        for cohort in site.facts.cohorts
    ]


def _repriced(site: ResolvedSite, each: int) -> ResolvedSite:
    facts, extra = site.facts, each * _survivors(site)
    facts = replace(facts, cohorts=_dearer(site, each), charged=(facts.charged[0] + extra, facts.charged[1] + extra))
    return ResolvedSite(facts, site.origin, [replace(held, price=held.price + each) for held in site.holdings])


def _unseen_bytes(site: ResolvedSite) -> int:
    return library_named(site.origin.library).unseen_module_bytes if site.facts.kind == "module" else 0


def _with_private_calls(capture: Capture, sites: Sequence[ResolvedSite], meter: int) -> Sequence[ResolvedSite]:
    """A library may load a module's functions through private calls, so the meter moves between charged ones."""
    count = sum(_survivors(site) for site in sites if _unseen_bytes(site))
    gained = _between_calls(capture, meter) if count else 0
    if gained <= PAGE:
        return sites
    return [_repriced(site, min(gained // count, bound)) if (bound := _unseen_bytes(site)) else site for site in sites]


def _with_disturbed_allocations(site: ResolvedSite, meter: int, most_shown: int) -> ResolvedSite:
    """In a pile, a handle whose call was disturbed counts as much as those of its site that were measured.

    Their last page may be nearly empty, so it is multiplied only as far as the meter has shown.
    """
    facts = site.facts
    priced = facts.allocated - facts.disturbed
    if not facts.disturbed or priced <= 0 or _unseen_bytes(site):
        return site
    with_that_page = facts.charged[meter] * _survivors(site) // priced
    without_it = (facts.charged[meter] - PAGE) * _survivors(site) // priced
    estimate = max(without_it, min(with_that_page, most_shown))
    missing = estimate - sum(cohort.bytes for cohort in facts.cohorts)
    each = max(missing, 0) // max(_survivors(site), 1)
    return site._replace(facts=replace(facts, cohorts=_dearer(site, each)))


def with_estimates(capture: Capture, sites: Sequence[ResolvedSite], meter: int) -> Sequence[ResolvedSite]:
    most_shown = max((point.measured[meter] - point.live_bytes for point in capture.checkpoints), default=0)
    return _with_private_calls(capture, [_with_disturbed_allocations(site, meter, most_shown) for site in sites], meter)


def room_for_estimates(capture: Capture, sites: Sequence[ResolvedSite], meter: int) -> int:
    """What the meter shows at the end, beyond the blocks and the prices that are known."""
    priced = sum(holding.count * holding.price for site in sites for holding in site.holdings)
    blocks = capture.metered_live_bytes - capture.torn_down_bytes
    return max(capture.measured[meter] - blocks - priced, 0)
