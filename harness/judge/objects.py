"""Classes what the meter booked to calls: handles, local memory, the device heap, and one-time costs."""

from collections import defaultdict
from collections.abc import Sequence

from harness.judge.frames import RUNTIME, driver_call
from harness.judge.growth import cycle_growth
from harness.judge.sheet import ALLOCATIONS, Block, Sheet
from harness.model.records import Holding
from harness.model.results import ItemClass
from harness.model.units import MIB, size

DEFAULT_HEAP = 8 * MIB
_ONE_TIME = ("launch", "limit", "module", "context", "peer")
"""What is left over from these causes is overhead; from any other, the driver has retained it."""


def _booked(sheet: Sheet) -> dict[int, int]:
    if sheet.meter is None:
        return {}
    return {i: site.booked[sheet.meter] for i, site in enumerate(sheet.process.sites) if site.booked[sheet.meter]}


def _take_local_memory(sheet: Sheet, booked: dict[int, int]) -> None:
    sites = sheet.process.sites
    parts = {}
    for index, amount in booked.items():
        predicted = sites[index].local_bytes
        if predicted * amount > 0:
            parts[index] = min(predicted, amount, key=abs)
            booked[index] -= parts[index]
    net = sum(parts.values())
    if net > 0:
        index = max(parts, key=lambda i: (parts[i] > 0, sites[i].stack_bytes))
        item = sheet.add(ItemClass.RETAINED, "local-memory", net, 1, index)
        who = f"kernel {sites[index].detail}" if sites[index].detail else "the stack limit"
        item.cause += f": {who} needs a stack of {size(sites[index].stack_bytes)} a thread"
    elif net:
        sheet.add(ItemClass.OVERHEAD, "returned", net, 1, min(parts, key=parts.__getitem__))


def _take_heap(sheet: Sheet, booked: dict[int, int]) -> None:
    """An arena of the default size is part of the first launch's cost. A larger one is the program's choice."""
    for index, amount in booked.items():
        heap = sheet.process.sites[index].heap_bytes
        if heap > DEFAULT_HEAP and amount >= heap - DEFAULT_HEAP and sheet.process.sites[index].cause != "graph":
            taken = min(amount, heap)
            sheet.add(ItemClass.RETAINED, "device-heap", taken, 1, index)
            booked[index] -= taken
            return


def _is_the_runtimes(sheet: Sheet, index: int) -> bool:
    """Runtimes and libraries load code for their own lifetime, and a program cannot unload it."""
    origin, site = sheet.origin(index), sheet.process.sites[index]
    if site.cause != "module":
        return False
    if origin.library:
        return origin.library != "cuda-python" and not (
            origin.library == RUNTIME and "LibraryLoad" in (origin.call or "")
        )
    # A stripped program has no names by which to know its static runtime, which loads libraries.
    return not origin.function and not site.api.startswith("cuModule")


def _share(sheet: Sheet, holdings: Sequence[Holding], booked: dict[int, int], cause: str) -> int:
    """What these live handles cost, at the average of those that were made."""
    sites = sheet.process.sites
    if cause == "context":
        return sum(max(booked.get(h.site, 0), 0) * h.count // max(sites[h.site].made, 1) for h in holdings)
    theirs = [i for i, site in enumerate(sites) if site.cause == cause and not _is_the_runtimes(sheet, i)]
    spent, made = sum(max(booked.get(i, 0), 0) for i in theirs), sum(sites[i].made for i in theirs)
    return spent * sum(holding.count for holding in holdings) // max(made, 1)


def _add_handles(sheet: Sheet, holdings: Sequence[Holding], cost: int) -> None:
    first, count = holdings[0], sum(holding.count for holding in holdings)
    origin, mapped = sheet.origin(first.site), sum(holding.total for holding in holdings)
    if origin.owner:
        item = sheet.add(ItemClass.RETAINED, first.kind, cost, count, first.site, owner=origin.owner) if cost else None
    elif mapped:
        item = sheet.add(ItemClass.HANDLE, first.kind, mapped, count, first.site, "mapped")
        if cost:
            sheet.add(ItemClass.OVERHEAD, "first-use", cost, 1, first.site)
    elif cost or (origin.library in (None, RUNTIME, "cuda-python") and first.kind != "context"):
        item = sheet.add(ItemClass.HANDLE, first.kind, cost, count, first.site)
    else:
        item = None
    sheet.blocks += [Block(holding, origin, item, False) for holding in holdings]


def _class_cause(sheet: Sheet, cause: str, holdings: Sequence[Holding], booked: dict[int, int]) -> None:
    process = sheet.process
    sites = [index for index in booked if process.sites[index].cause == cause]
    left = sum(booked[index] for index in sites) + (process.torn_down_bytes if cause == "context" and sites else 0)
    sheet.booked += process.torn_down_bytes if cause == "context" and sites else 0

    groups: dict[tuple[object, ...], list[Holding]] = defaultdict(list)
    for holding in holdings:
        origin = sheet.origin(holding.site)
        if _is_the_runtimes(sheet, holding.site):
            sheet.blocks.append(Block(holding, origin, None, False))
        else:
            groups[
                origin.owner or (origin.site, origin.call, driver_call(process.sites[holding.site])), holding.kind
            ].append(holding)
    for group in groups.values():
        cost = max(min(_share(sheet, group, booked, cause), left), 0)
        _add_handles(sheet, group, cost)
        left -= cost
    if not left or sheet.meter is None:
        return

    largest = max(sites, key=booked.__getitem__)
    cycles = next((cycles for cycles in process.cycles if cycles.cause == cause), None)
    if left > 0 and cycles and (rise := cycle_growth(cycles.floors[sheet.meter], cycles.count)):
        sheet.add(ItemClass.GROWTH, "cycle", left, cycles.count, largest).rate = rise.rate
    elif left < 0:
        sheet.add(ItemClass.OVERHEAD, "returned", left, 1, min(sites, key=booked.__getitem__))
    elif cause in _ONE_TIME:
        sheet.add(ItemClass.OVERHEAD, "first-use", left, 1, largest)
    else:
        sheet.add(ItemClass.RETAINED, "driver-cache", left, 1, largest)


def class_objects(sheet: Sheet) -> None:
    process, booked = sheet.process, _booked(sheet)
    sheet.booked = sum(booked.values())
    _take_local_memory(sheet, booked)
    _take_heap(sheet, booked)
    causes: dict[str, list[Holding]] = {process.sites[index].cause: [] for index in booked}
    for holding in process.holdings:
        if holding.kind not in ALLOCATIONS and holding.kind != "acc-mapping":
            causes.setdefault(process.sites[holding.site].cause, []).append(holding)
    for cause, holdings in causes.items():
        _class_cause(sheet, cause, holdings, booked)
