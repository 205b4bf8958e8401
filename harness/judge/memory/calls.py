"""Items for what the meter charged to calls and no handle holds: local memory, the heap, one-time costs."""

from collections.abc import Iterator, Sequence

from ...model.analysis import Item
from ...model.records import Capture
from ...model.results import ItemClass
from ...model.units import MIB
from .handles import CODE
from .paths import ResolvedSite
from .trends import cycle_growth

DEFAULT_HEAP = 8 * MIB
FIRST_USE_BYTES = 256 * MIB
"""For each context. The most that was measured is 150 MiB, by a kernel that calls malloc."""
_ONE_TIME = (CODE, "limit", "context", "peer")


def _local_memory(sites: Sequence[ResolvedSite], charged: Sequence[int]) -> dict[int, int]:
    """The part of each site's charge that its stack limit predicts. A disturbed reading cannot cap that."""
    parts = {}
    for index, site in enumerate(sites):
        predicted = site.facts.local_bytes
        if predicted and site.facts.disturbed:
            parts[index] = predicted
        elif predicted * charged[index] > 0:
            parts[index] = min(predicted, charged[index], key=abs)
    return parts


def _local_memory_item(sites: Sequence[ResolvedSite], parts: dict[int, int]) -> Item:
    net = sum(parts.values())
    if net < 0:
        return Item(ItemClass.OVERHEAD, "returned", net, net, sites[min(parts, key=parts.__getitem__)].origin)
    site, origin, *_ = sites[max(parts, key=lambda index: (parts[index] > 0, sites[index].facts.stack_bytes))]
    return Item(ItemClass.RETAINED, "local-memory", net, net, origin, label=site.label, stack_bytes=site.stack_bytes)


def take_reserves(sites: Sequence[ResolvedSite], charged: Sequence[int]) -> tuple[list[Item], list[int]]:
    """Items for local memory and the device heap, and each site's charge without them.

    A heap of the default size is part of the first launch's cost. A larger one is the program's choice.
    """
    parts, rest = _local_memory(sites, charged), list(charged)
    items = [_local_memory_item(sites, parts)] if sum(parts.values()) else []
    for index, part in parts.items():
        rest[index] -= part
    for index, (site, origin, *_) in enumerate(sites):
        heap = site.heap_bytes
        if heap > DEFAULT_HEAP and rest[index] >= heap - DEFAULT_HEAP and site.cause != "graph":
            taken = min(rest[index], heap)
            items.append(Item(ItemClass.RETAINED, "device-heap", taken, taken, origin))
            rest[index] -= taken
            break
    return items, rest


def cycle_item(capture: Capture, meter: int, fund: str, amount: int, payer: ResolvedSite) -> Item | None:
    """Objects that were all destroyed have left this much, and it rose with each of them."""
    cycles = next((cycles for cycles in capture.cycles if cycles.cause == fund), None)
    rise = cycle_growth(cycles, meter) if cycles else None
    if not cycles or not rise or 2 * amount < rise.bytes:
        return None
    return Item(ItemClass.GROWTH, "cycle", amount, amount, payer.origin, cycles.count, rate=rise.rate)


def remainder_items(capture: Capture, fund: str, amount: int, payer: ResolvedSite) -> Iterator[Item]:
    """What is left in a fund once its handles are paid for. Beyond the bound on overhead, the driver retains it."""
    if amount < 0:
        yield Item(ItemClass.OVERHEAD, "returned", amount, amount, payer.origin)
        return
    once = min(amount, FIRST_USE_BYTES * max(capture.contexts, 1)) if fund in _ONE_TIME else 0
    if once:
        yield Item(ItemClass.OVERHEAD, "first-use", once, once, payer.origin)
    if amount > once:
        yield Item(ItemClass.RETAINED, "driver-cache", amount - once, amount - once, payer.origin)
