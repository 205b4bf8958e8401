"""Fills in the prices of handles for which the probe has no reading."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from ...model.records import Capture, Cohort, Site
from ...model.units import PAGE, clamped
from .libraries import library_named
from .paths import ResolvedSite


def _between_calls(capture: Capture, meter: int) -> int:
    """What the meter gained that neither a call nor a block explains."""
    charged = sum(site.charged[meter] for site in capture.sites)
    plain = sum(holding.total for holding in capture.holdings if holding.kind == "device")
    blocks = capture.metered_live_bytes + max(capture.page_bytes - plain, 0)
    return capture.measured[meter] - charged - blocks - capture.pool_reserved - capture.graph_reserved


def _survivors(site: Site) -> int:
    return sum(cohort.objects for cohort in site.cohorts)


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
    facts, extra = site.facts, each * _survivors(site.facts)
    facts = replace(facts, cohorts=_dearer(site, each), charged=(facts.charged[0] + extra, facts.charged[1] + extra))
    return ResolvedSite(facts, site.origin, [replace(held, price=held.price + each) for held in site.holdings])


def _unseen_bytes(site: ResolvedSite) -> int:
    return library_named(site.origin.library).unseen_module_bytes if site.facts.kind == "module" else 0


def _with_private_calls(capture: Capture, sites: Sequence[ResolvedSite], meter: int) -> Sequence[ResolvedSite]:
    """A library may load a module's functions through private calls, so the meter moves between charged ones."""
    count = sum(_survivors(site.facts) for site in sites if _unseen_bytes(site))
    gained = _between_calls(capture, meter) if count else 0
    if gained <= PAGE:
        return sites
    return [_repriced(site, min(gained // count, bound)) if (bound := _unseen_bytes(site)) else site for site in sites]


def _most_beyond_blocks(capture: Capture, meter: int) -> int:
    return max((point.measured[meter] - point.live_bytes for point in capture.checkpoints), default=0)


def _missing_bytes(site: Site, meter: int, most_shown: int) -> int:
    """A handle whose call was disturbed counts as much as those of its site that were measured.

    Their last page may be nearly empty, so it is multiplied only as far as the meter has shown.
    """
    priced = site.allocated - site.disturbed
    if not site.disturbed or priced <= 0:
        return 0
    with_that_page = site.charged[meter] * _survivors(site) // priced
    without_it = (site.charged[meter] - PAGE) * _survivors(site) // priced
    estimate = clamped(most_shown, without_it, with_that_page)
    return max(estimate - sum(cohort.bytes for cohort in site.cohorts), 0)


def _with_disturbed_allocations(site: ResolvedSite, meter: int, most_shown: int) -> ResolvedSite:
    """What is priced from the meter's gain between calls needs no estimate."""
    missing = _missing_bytes(site.facts, meter, most_shown)
    if not missing or _unseen_bytes(site):
        return site
    each = missing // _survivors(site.facts)
    return site._replace(facts=replace(site.facts, cohorts=_dearer(site, each)))


def with_estimates(capture: Capture, sites: Sequence[ResolvedSite], meter: int) -> Sequence[ResolvedSite]:
    most_shown = _most_beyond_blocks(capture, meter)
    return _with_private_calls(capture, [_with_disturbed_allocations(site, meter, most_shown) for site in sites], meter)


def with_estimated_peak(capture: Capture, meter: int | None) -> Capture:
    """The probe's peak lacks the handles that it did not price. They raise it, at most to the meter's highest."""
    if meter is None or capture.peak_bytes is None or not capture.use_recorded:
        return capture
    highest = max((point.measured[meter] for point in capture.checkpoints), default=0)
    most_shown, sites = _most_beyond_blocks(capture, meter), list(capture.sites)
    added: Counter[int | None] = Counter()
    for index, site in enumerate(sites):
        extra = min(_missing_bytes(site, meter, most_shown), highest - capture.peak_bytes - added.total())
        if extra > 0:
            sites[index] = replace(site, peak_bytes=site.peak_bytes + extra, peak_count=_survivors(site))
            added[site.device] += extra
    if not added:
        return capture
    devices = [replace(each, peak_bytes=(each.peak_bytes or 0) + added[each.ordinal]) for each in capture.devices]
    return replace(capture, sites=sites, devices=devices, peak_bytes=capture.peak_bytes + added.total())


def room_for_estimates(capture: Capture, sites: Sequence[ResolvedSite], meter: int) -> int:
    """What the meter shows at the end, beyond the blocks and the prices that are known."""
    priced = sum(holding.count * holding.price for site in sites for holding in site.holdings)
    blocks = capture.metered_live_bytes - capture.torn_down_bytes
    return max(capture.measured[meter] - blocks - priced, 0)
