"""Sets the meter against the ledger and the accounts. What is left over is unexplained."""

from dataclasses import dataclass

from harness.judge.advice import advise
from harness.judge.blocks import class_blocks
from harness.judge.growth import Rise, busiest_site, host_growth, metered_growth
from harness.judge.objects import class_objects
from harness.judge.sheet import ALLOCATIONS, Sheet
from harness.model.records import DEVICE_METER, PROCESS_METER, ProcessRecord
from harness.model.results import ItemClass
from harness.model.units import MIB, PAGE

MANAGED_TABLES = 128 * MIB
"""The most that the driver takes for itself, or gives back late, once managed memory is used."""


@dataclass(frozen=True)
class Balance:
    sheet: Sheet
    measured: int | None
    unexplained: int | None


def choose_meter(process: ProcessRecord, alone: bool, wants_device: bool) -> int | None:
    """The per-process meter, which no neighbour can disturb, unless it cannot see what matters."""
    if not process.readings:
        return None
    has_process = not process.failed_readings[PROCESS_METER]
    has_device = alone and not process.shared and not process.failed_readings[DEVICE_METER]
    # NVML charges no process for managed pages, or for what only an exported descriptor keeps.
    wants_device |= any(site.kind == "managed" or site.api.startswith("cuMemExport") for site in process.sites)
    if has_device and (wants_device or not has_process):
        return DEVICE_METER
    return PROCESS_METER if has_process else None


def _live(process: ProcessRecord, *kinds: str) -> int:
    return sum(h.total for h in process.holdings if h.kind in kinds and not h.on_host)


def _pool(sheet: Sheet, kind: str, reserved: int, cache: str) -> int:
    """Add the pool's spare bytes as an item, and return all that it holds."""
    process = sheet.process
    live = _live(process, kind)
    users = [index for index, site in enumerate(process.sites) if site.kind == kind and site.peak]
    if reserved > live:
        site = max(users, key=lambda index: process.sites[index].largest, default=None)
        sheet.add(ItemClass.RETAINED, cache, reserved - live, 1, site)
    return max(reserved, live)


def _padding(process: ProcessRecord) -> int:
    """The most that rounding to pages can add to the ledger's bytes."""
    arrays = (h for h in process.holdings if h.kind in ("array", "mipmap"))
    tiles = sum(h.count * (h.bytes // 8 + 4096) + PAGE for h in arrays)
    tables = _live(process, "device", "vmm", "array", "mipmap") // 4096
    return max(process.page_bytes - _live(process, "device"), 0) + tiles + tables


def _exported(sheet: Sheet, left: int) -> int:
    """No driver call shows a descriptor being closed, but the meter shows a released allocation staying."""
    sites = sheet.process.sites
    export = next((index for index, site in enumerate(sites) if site.api.startswith("cuMemExport")), None)
    released = [site for site in sites if site.kind == "vmm" and site.freed]
    kept = min(left, sum(site.freed * site.largest for site in released))
    if export is None or kept <= 0 or kept < min(site.smallest for site in released):
        return 0
    sheet.add(ItemClass.HANDLE, "exported", kept, 1, export).unconfirmed = True
    return kept


def _reconcile(sheet: Sheet, measured: int) -> int:
    process = sheet.process
    left = measured - sheet.booked - process.metered_ledger_bytes
    left -= _pool(sheet, "pooled", process.pool_reserved, "pool-cache")
    left -= _pool(sheet, "graph", process.graph_reserved, "graph-cache")
    # Small blocks may fit in pages that the context had from the start.
    small = sum(h.total for h in process.holdings if h.kind in ("device", "array") and h.bytes < PAGE)
    rounding = max(min(left, _padding(process)), -min(small, PAGE))
    if rounding:
        sheet.add(ItemClass.OVERHEAD, "granularity", rounding, 1, None)
    left -= rounding
    # Once its owner has freed it, a shared block is charged to the process that still maps it.
    left -= max(min(left, _live(process, "ipc", "imported")), 0)
    left -= _exported(sheet, left)
    if managed := [index for index, site in enumerate(process.sites) if site.kind == "managed"]:
        left -= max(min(left, _live(process, "managed")), 0)
        if tables := max(min(left, MANAGED_TABLES), -MANAGED_TABLES):
            sheet.add(ItemClass.OVERHEAD, "managed-pages", tables, 1, managed[0])
            left -= tables
    return left


def _attribute_rise(sheet: Sheet, rise: Rise, unexplained: int) -> None:
    """The meter rose beyond the ledger: through handles, for which it has no bytes, or for no known cause."""
    if 2 * unexplained > rise.bytes:
        # Its bytes stay in `unexplained`; the item adds the rate and the place.
        sheet.add(ItemClass.GROWTH, "unexplained-growth", 0, 1, busiest_site(sheet.process)).rate = rise.rate
    for item in sheet.items:
        is_handle = item.item_class in (ItemClass.HANDLE, ItemClass.LIVE) and item.kind not in ALLOCATIONS
        if is_handle and 2 * item.bytes > rise.bytes:
            item.rate = rise.rate
            item.item_class = ItemClass.GROWTH if sheet.process.stopped else item.item_class
            advise(item)


def balance(sheet: Sheet) -> Balance:
    process = sheet.process
    class_blocks(sheet)
    class_objects(sheet)
    if rise := host_growth(process):
        sheet.add(ItemClass.GROWTH, "host-growth", rise.bytes, 1, busiest_site(process), "host").rate = rise.rate
    if sheet.meter is None:
        return Balance(sheet, None, None)
    measured = process.measured[sheet.meter] + process.torn_down_bytes
    unexplained = _reconcile(sheet, measured)
    if sheet.meter == PROCESS_METER and (rise := metered_growth(process, PROCESS_METER)):
        _attribute_rise(sheet, rise, unexplained)
    return Balance(sheet, measured, unexplained)
