"""Explains what the meter shows beyond blocks and calls. Each allowance has a bound; the rest is unexplained."""

from collections.abc import Iterator, Sequence

from ...model.records import DEVICE_METER, MAPPINGS, PROCESS_METER, Book
from ...model.results import ItemClass
from ...model.statements import Cause, Line, Origin
from ...model.units import MIB, PAGE, clamped
from .handles import is_library_code
from .libraries import RUNTIME, library_named
from .paths import Member

MANAGED_TABLES = 128 * MIB
"""Page tables of managed memory, which the driver gives back late. 64 MiB were measured, either way."""
CONTENTION_BYTES = 32 * MIB
"""With a page for each handle that was live at once, what the driver keeps after disturbed calls."""


def choose_meter(book: Book, alone: bool, wants_device: bool) -> int | None:
    """The per-process meter, which no neighbour can disturb, unless it cannot see what matters."""
    if not book.readings:
        return None
    has_process = not book.failed_readings[PROCESS_METER]
    has_device = alone and not book.shared and not book.failed_readings[DEVICE_METER]
    # NVML charges no process for managed pages, or for what only an exported descriptor keeps.
    wants_device |= any(each.kind == "managed" or each.api.startswith("cuMemExport") for each in book.accounts)
    if has_device and (wants_device or not has_process):
        return DEVICE_METER
    return PROCESS_METER if has_process else None


def _live(book: Book, *kinds: str) -> int:
    return sum(holding.total for holding in book.holdings if holding.kind in kinds and not holding.on_host)


def adjustment(amount: int) -> Line:
    """Moves the meter's share of other lines' bytes. It has none of its own, and is not shown."""
    return Line(ItemClass.OVERHEAD, "adjustment", 0, amount)


def _overhead(cause: Cause, amount: int, origin: Origin | None = None) -> Line:
    return Line(ItemClass.OVERHEAD, cause, amount, amount, origin or Origin())


def reserve_lines(book: Book, members: Sequence[Member]) -> Iterator[Line]:
    """Pools' spare bytes, and blocks that came or went after the last reading."""
    yield adjustment(book.metered_ledger_bytes - _live(book, "device", "array", "mipmap", "vmm"))
    pools: tuple[tuple[str, int, Cause], ...] = (
        ("pooled", book.pool_reserved, "pool-cache"),
        ("graph", book.graph_reserved, "graph-cache"),
    )
    for kind, reserved, cause in pools:
        if (spare := reserved - _live(book, kind)) > 0:
            users = (member for member in members if member.account.kind == kind)
            user = max(users, key=lambda member: member.account.largest, default=None)
            yield Line(ItemClass.RETAINED, cause, spare, spare, user.origin if user else Origin())


def granularity(book: Book, _: Sequence[Member], left: int) -> Iterator[Line]:
    """Rounding to pages adds to the ledger's bytes. Small blocks may also fit in the context's own pages."""
    arrays = (holding for holding in book.holdings if holding.kind in ("array", "mipmap"))
    tiles = sum(holding.count * (holding.bytes // 8 + 4096) + PAGE for holding in arrays)
    tables = _live(book, "device", "vmm", "array", "mipmap") // 4096
    padding = max(book.page_bytes - _live(book, "device"), 0) + tiles + tables
    small = sum(h.total for h in book.holdings if h.kind in ("device", "array") and h.bytes < PAGE)
    yield _overhead("granularity", clamped(left, -min(small, PAGE), padding))


def mappings(book: Book, _: Sequence[Member], left: int) -> Iterator[Line]:
    """Once its owner has freed it, a shared block is charged to the process that still maps it."""
    yield adjustment(clamped(left, 0, _live(book, *MAPPINGS)))


def exported(_: Book, members: Sequence[Member], left: int) -> Iterator[Line]:
    """No driver call shows a descriptor being closed, but the meter shows a released allocation staying."""
    export = next((member for member in members if member.account.api.startswith("cuMemExport")), None)
    released = [account for account, *_ in members if account.kind == "vmm" and account.freed]
    kept = min(left, sum(account.freed * account.largest for account in released))
    if export and kept > 0 and kept >= min(account.smallest for account in released):
        yield Line(ItemClass.HANDLE, "exported", kept, kept, export.origin, unconfirmed=True)


def managed(book: Book, members: Sequence[Member], left: int) -> Iterator[Line]:
    """Only for the device meter. What the process meter shows too is never managed memory's."""
    user = next((member for member in members if member.account.kind == "managed"), None)
    if user is None:
        return
    has_both = not book.failed_readings[PROCESS_METER]
    unseen = book.measured[DEVICE_METER] - book.measured[PROCESS_METER] if has_both else left
    resident = clamped(unseen, 0, _live(book, "managed"))
    yield adjustment(resident)
    yield _overhead("managed-pages", clamped(unseen - resident, -MANAGED_TABLES, MANAGED_TABLES), user.origin)


def contended(_: Book, members: Sequence[Member], left: int) -> Iterator[Line]:
    """The net cost of calls that other threads disturbed, which cannot be told call by call."""
    disturbed = [member for member in members if member.account.disturbed]
    if not disturbed:
        return
    unpriced = (m for m in members if is_library_code(m) and any(holding.unpriced for holding in m.holdings))
    loaders = {member.origin.library: member for member in unpriced if member.origin.library not in (None, RUNTIME)}
    for name, member in loaders.items():
        code = clamped(left, 0, library_named(name).code_bytes)
        yield _overhead("first-use", code, member.origin)
        left -= code
    the_programs = (member for member in members if not member.origin.owner and not is_library_code(member))
    if any(holding.unpriced for member in the_programs for holding in member.holdings):
        return  # the rest may as well be what those handles hold
    handles = (account for account, *_ in members if account.cause and account.kind != "event")
    at_once = sum(account.most_at_once for account in handles)
    kept = clamped(left, 0, CONTENTION_BYTES + at_once * PAGE)
    busiest = max(disturbed, key=lambda member: member.account.disturbed)
    yield Line(ItemClass.RETAINED, "contended", kept, kept, busiest.origin)
