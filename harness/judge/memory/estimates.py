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


def _with_private_calls(capture: Capture, sites: Sequence[ResolvedSite], meter: int) -> Sequence[ResolvedSite]:
    """A library may load a module's functions through private calls, so the meter moves between charged ones."""
    modules = ((index, site) for index, site in enumerate(sites) if site.facts.kind == "module")
    bounds = {index: library_named(site.origin.library).unseen_module_bytes for index, site in modules}
    count = sum(_survivors(sites[index]) for index, bound in bounds.items() if bound)
    gained = _between_calls(capture, meter) if count else 0
    if gained <= PAGE:
        return sites
    return [
        _repriced(site, min(gained // count, bounds[index])) if bounds.get(index) else site
        for index, site in enumerate(sites)
    ]


def _with_disturbed_allocations(site: ResolvedSite, meter: int) -> ResolvedSite:
    """In a pile, a handle that was made beside other threads counts as much as those of its site that were not."""
    facts = site.facts
    priced = facts.allocated - facts.disturbed
    if not facts.disturbed or priced <= 0:
        return site
    seen = sum(cohort.bytes for cohort in facts.cohorts)
    missing = facts.charged[meter] * _survivors(site) // priced - seen
    each = max(missing, 0) // max(_survivors(site), 1)
    return site._replace(facts=replace(facts, cohorts=_dearer(site, each)))


def with_estimates(capture: Capture, sites: Sequence[ResolvedSite], meter: int) -> Sequence[ResolvedSite]:
    return _with_private_calls(capture, [_with_disturbed_allocations(site, meter) for site in sites], meter)
