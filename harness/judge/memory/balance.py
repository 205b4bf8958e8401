"""Explains what the meter shows beyond blocks and calls. Each allowance has a bound; the rest is unexplained."""

from collections.abc import Iterator, Sequence

from ...model.analysis import Cause, Item, Origin
from ...model.records import DEVICE_METER, MAPPINGS, PROCESS_METER, Capture
from ...model.results import ItemClass
from ...model.units import MIB, PAGE, clamped
from .handles import is_library_code
from .libraries import RUNTIME, library_named
from .paths import ResolvedSite

MANAGED_TABLES = 128 * MIB
"""Page tables of managed memory, which the driver gives back late. 64 MiB were measured, either way."""
CONTENTION_BYTES = 32 * MIB
"""With a page for each handle that was live at once, what the driver keeps after disturbed calls."""


def choose_meter(capture: Capture, alone: bool, wants_device: bool) -> int | None:
    """The per-process meter, which no neighbour can disturb, unless it cannot see what matters."""
    if not capture.readings:
        return None
    has_process = not capture.failed_readings[PROCESS_METER]
    has_device = alone and not capture.shared and not capture.failed_readings[DEVICE_METER]
    # NVML charges no process for managed pages, or for what only an exported descriptor keeps.
    wants_device |= any(each.kind == "managed" or each.api.startswith("cuMemExport") for each in capture.sites)
    if has_device and (wants_device or not has_process):
        return DEVICE_METER
    return PROCESS_METER if has_process else None


def _live(capture: Capture, *kinds: str) -> int:
    return sum(holding.total for holding in capture.holdings if holding.kind in kinds and not holding.on_host)


def adjustment(amount: int) -> Item:
    """Moves the meter's share of other items' bytes. It has none of its own, and is not shown."""
    return Item(ItemClass.OVERHEAD, "adjustment", 0, amount)


def _overhead(cause: Cause, amount: int, origin: Origin | None = None) -> Item:
    return Item(ItemClass.OVERHEAD, cause, amount, amount, origin or Origin())


def reserve_items(capture: Capture, sites: Sequence[ResolvedSite]) -> Iterator[Item]:
    """Pools' spare bytes, and blocks that came or went after the last reading."""
    yield adjustment(capture.metered_live_bytes - _live(capture, "device", "array", "mipmap", "vmm"))
    pools: tuple[tuple[str, int, Cause], ...] = (
        ("pooled", capture.pool_reserved, "pool-cache"),
        ("graph", capture.graph_reserved, "graph-cache"),
    )
    for kind, reserved, cause in pools:
        if (spare := reserved - _live(capture, kind)) > 0:
            users = (site for site in sites if site.facts.kind == kind)
            user = max(users, key=lambda site: site.facts.largest, default=None)
            yield Item(ItemClass.RETAINED, cause, spare, spare, user.origin if user else Origin())


def granularity(capture: Capture, _: Sequence[ResolvedSite], left: int) -> Iterator[Item]:
    """Rounding to pages adds to the live table's bytes. Small blocks may also fit in the context's own pages."""
    arrays = (holding for holding in capture.holdings if holding.kind in ("array", "mipmap"))
    tiles = sum(holding.count * (holding.bytes // 8 + 4096) + PAGE for holding in arrays)
    tables = _live(capture, "device", "vmm", "array", "mipmap") // 4096
    padding = max(capture.page_bytes - _live(capture, "device"), 0) + tiles + tables
    small = sum(h.total for h in capture.holdings if h.kind in ("device", "array") and h.bytes < PAGE)
    yield _overhead("granularity", clamped(left, -min(small, PAGE), padding))


def mappings(capture: Capture, _: Sequence[ResolvedSite], left: int) -> Iterator[Item]:
    """Once its owner has freed it, a shared block is charged to the process that still maps it."""
    yield adjustment(clamped(left, 0, _live(capture, *MAPPINGS)))


def exported(_: Capture, sites: Sequence[ResolvedSite], left: int) -> Iterator[Item]:
    """No driver call shows a descriptor being closed, but the meter shows a released allocation staying."""
    export = next((site for site in sites if site.facts.api.startswith("cuMemExport")), None)
    released = [facts for facts, *_ in sites if facts.kind == "vmm" and facts.freed]
    kept = min(left, sum(facts.freed * facts.largest for facts in released))
    if export and kept > 0 and kept >= min(facts.smallest for facts in released):
        yield Item(ItemClass.HANDLE, "exported", kept, kept, export.origin, unconfirmed=True)


def managed(capture: Capture, sites: Sequence[ResolvedSite], left: int) -> Iterator[Item]:
    """Only for the device meter. What the process meter shows too is never managed memory's."""
    user = next((site for site in sites if site.facts.kind == "managed"), None)
    if user is None:
        return
    has_both = not capture.failed_readings[PROCESS_METER]
    unseen = capture.measured[DEVICE_METER] - capture.measured[PROCESS_METER] if has_both else left
    resident = clamped(unseen, 0, _live(capture, "managed"))
    yield adjustment(resident)
    yield _overhead("managed-pages", clamped(unseen - resident, -MANAGED_TABLES, MANAGED_TABLES), user.origin)


def contended(_: Capture, sites: Sequence[ResolvedSite], left: int) -> Iterator[Item]:
    """The net cost of the disturbed calls, which cannot be told call by call."""
    disturbed = [site for site in sites if site.facts.disturbed]
    if not disturbed:
        return
    unpriced = (site for site in sites if is_library_code(site) and any(holding.unpriced for holding in site.holdings))
    loaders = {site.origin.library: site for site in unpriced if site.origin.library not in (None, RUNTIME)}
    for name, site in loaders.items():
        code = clamped(left, 0, library_named(name).code_bytes)
        yield _overhead("first-use", code, site.origin)
        left -= code
    the_programs = (site for site in sites if not site.origin.owner and not is_library_code(site))
    if any(holding.unpriced for site in the_programs for holding in site.holdings):
        return  # the rest may as well be what those handles hold
    handles = (facts for facts, *_ in sites if facts.cause and facts.kind != "event")
    at_once = sum(facts.most_at_once for facts in handles)
    kept = clamped(left, 0, CONTENTION_BYTES + at_once * PAGE)
    busiest = max(disturbed, key=lambda site: site.facts.disturbed)
    yield Item(ItemClass.RETAINED, "contended", kept, kept, busiest.origin)
