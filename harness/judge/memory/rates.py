"""Puts an item's rate into terms that a person can use."""

from msgspec.structs import replace

from ...model.analysis import Item, Rate
from ...model.records import RANGE_SEPARATOR, Capture, peak_on
from .rises import STEADY_STEPS


def _in_steps(rate: Rate, capture: Capture) -> Rate:
    """Nobody counts launches. The outermost range that repeats most often is taken for the program's step."""
    loops = (each for each in capture.scopes if each.count >= STEADY_STEPS and RANGE_SEPARATOR not in each.name)
    loop = max(loops, key=lambda each: each.count, default=None)
    if loop is None or rate.unit != "call":
        return rate
    return Rate(rate.bytes, loop.count * rate.steps / capture.end.calls, "step", loop.name)


def _full_in(item: Item, capture: Capture) -> float | None:
    """As if the process had the GPU to itself."""
    device = next((each for each in capture.devices if each.ordinal == item.origin.device), None)
    if not item.per_second or item.space != "device" or device is None:
        return None
    room = device.memory_bytes - (device.context_bytes or capture.context_bytes or 0) - (peak_on(device, capture) or 0)
    return room / item.per_second if room > 0 else None


def with_rates(item: Item, capture: Capture) -> Item:
    return replace(item, rate=_in_steps(item.rate, capture), full_in=_full_in(item, capture)) if item.rate else item
