"""Fills in the prices of handles for which the probe has no reading."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...model.records import Capture, Cohort
from ...model.units import PAGE
from .libraries import library_named
from .paths import ResolvedSite


def _between_calls(capture: Capture, meter: int) -> int:
    """What the meter gained that neither a call nor a block sites for."""
    charged = sum(site.charged[meter] for site in capture.sites)
    plain = sum(holding.total for holding in capture.holdings if holding.kind == "device")
    blocks = capture.metered_live_bytes + max(capture.page_bytes - plain, 0)
    return capture.measured[meter] - charged - blocks - capture.pool_reserved - capture.graph_reserved


def _survivors(resolved: ResolvedSite) -> int:
    return sum(cohort.objects for cohort in resolved.site.cohorts)


def _dearer(resolved: ResolvedSite, each: int) -> list[Cohort]:
    return [
        replace(
            cohort,
            bytes=cohort.bytes + each * cohort.objects,
            kept_bytes=cohort.kept_bytes + each * cohort.kept_objects,
        )
        for cohort in resolved.site.cohorts
    ]


def _repriced(resolved: ResolvedSite, each: int) -> ResolvedSite:
    site, extra = resolved.site, each * _survivors(resolved)
    site = replace(site, cohorts=_dearer(resolved, each), charged=(site.charged[0] + extra, site.charged[1] + extra))
    return ResolvedSite(site, resolved.origin, [replace(held, price=held.price + each) for held in resolved.holdings])


def _with_private_calls(capture: Capture, resolved_sites: Sequence[ResolvedSite], meter: int) -> Sequence[ResolvedSite]:
    """A library may load a module's functions through private calls, so the meter moves between charged ones."""
    modules = ((index, resolved) for index, resolved in enumerate(resolved_sites) if resolved.site.kind == "module")
    bounds = {index: library_named(resolved.origin.library).unseen_module_bytes for index, resolved in modules}
    count = sum(_survivors(resolved_sites[index]) for index, bound in bounds.items() if bound)
    gained = _between_calls(capture, meter) if count else 0
    if gained <= PAGE:
        return resolved_sites
    return [
        _repriced(resolved, min(gained // count, bounds[index])) if bounds.get(index) else resolved
        for index, resolved in enumerate(resolved_sites)
    ]


def _with_disturbed_allocations(resolved: ResolvedSite, meter: int) -> ResolvedSite:
    """In a pile, a handle that was made beside other threads counts as much as those of its site that were not."""
    site = resolved.site
    priced = site.allocated - site.disturbed
    if not site.disturbed or priced <= 0:
        return resolved
    seen = sum(cohort.bytes for cohort in site.cohorts)
    missing = site.charged[meter] * _survivors(resolved) // priced - seen
    each = max(missing, 0) // max(_survivors(resolved), 1)
    return resolved._replace(site=replace(site, cohorts=_dearer(resolved, each)))


def with_estimates(capture: Capture, resolved_sites: Sequence[ResolvedSite], meter: int) -> Sequence[ResolvedSite]:
    return _with_private_calls(
        capture, [_with_disturbed_allocations(resolved, meter) for resolved in resolved_sites], meter
    )
