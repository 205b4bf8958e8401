"""Puts a line's rate into terms that a person can use."""

from msgspec.structs import replace

from ...model.records import RANGE_SEPARATOR, Book, peak_on
from ...model.statements import Line, Rate
from .rises import STEADY_STEPS


def _in_steps(rate: Rate, book: Book) -> Rate:
    """Nobody counts launches. The outermost range that repeats most often is taken for the program's step."""
    loops = (each for each in book.scopes if each.count >= STEADY_STEPS and RANGE_SEPARATOR not in each.name)
    loop = max(loops, key=lambda each: each.count, default=None)
    if loop is None or rate.unit != "call":
        return rate
    return Rate(rate.bytes, loop.count * rate.steps / book.end.calls, "step", loop.name)


def _full_in(line: Line, book: Book) -> float | None:
    """As if the process had the GPU to itself."""
    device = next((each for each in book.devices if each.ordinal == line.origin.device), None)
    if not line.per_second or line.space != "device" or device is None:
        return None
    room = device.memory_bytes - (device.context_bytes or book.context_bytes or 0) - (peak_on(device, book) or 0)
    return room / line.per_second if room > 0 else None


def with_rates(line: Line, book: Book) -> Line:
    return replace(line, rate=_in_steps(line.rate, book), full_in=_full_in(line, book)) if line.rate else line
