"""Lines for the ledger's blocks and mappings: leaks, frameworks' caches, and growth."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...model.records import ALLOCATIONS, MAPPINGS, PARTS, Account, Holding
from ...model.results import ItemClass, Space
from ...model.statements import Line, Rate
from ...model.units import KIB
from .growth import Run
from .libraries import NVHPC, OPENMP, library_named
from .paths import Member, Path, Piled, by_path, find_growth, grouped
from .pools import Pools

LEAST_GROWTH_BYTES = 64 * KIB
BLOCK_KINDS = ALLOCATIONS | MAPPINGS | PARTS
MAX_LABELS = 3

_POOL_OF_PARTS = {"acc-mapping": NVHPC, "omp-mapping": OPENMP}


def space_of(account: Account) -> Space:
    if account.kind in MAPPINGS:
        return "mapped"
    return "host" if account.on_host else "managed" if account.kind == "managed" else "device"


def metered_bytes(holdings: Sequence[Holding]) -> int:
    """The meters are held to the bytes of these blocks. Managed ones come and go, and are settled apart."""
    return sum(h.total for h in holdings if h.kind in ALLOCATIONS and h.kind != "managed" and not h.on_host)


def _labels(path: Path) -> str:
    labels = list(dict.fromkeys(m.account.label for m in path.members if m.account.label and m.holdings))
    return ", ".join([*labels[:MAX_LABELS], *["..."] * (len(labels) > MAX_LABELS)])


def _held(path: Path) -> Line:
    account, holdings = path.members[0].account, path.holdings
    size = sum(holding.total for holding in holdings)
    is_leak = size > 0 and account.kind not in MAPPINGS  # a sparse array has no memory of its own
    return Line(
        ItemClass.LEAK if is_leak else ItemClass.HANDLE,
        account.kind,
        size if path.origin.owner else max(size - sum(holding.carved for holding in holdings), 0),
        metered_bytes(holdings),
        path.origin,
        count=sum(holding.count for holding in holdings),
        space=space_of(account),
        label=_labels(path),
        parts=path.parts(is_leak),
    )


def _less(held: Line, size: int, objects: int) -> tuple[Line, int]:
    """What is left of a line once growth has taken its part, and the metered bytes of that part."""
    metered = min(held.metered, size)
    rest = replace(held, bytes=held.bytes - size, metered=held.metered - metered, count=max(held.count - objects, 0))
    return rest, metered


def with_growth(held: Line, piled: Piled | None, stopped: bool) -> Iterator[Line]:
    """What was never released keeps its class, and gains a rate. Only a stopped process had no chance to."""
    cause = "cache" if held.cause in ALLOCATIONS else held.cause
    growth = replace(held, item_class=ItemClass.GROWTH, cause=cause, parts=()) if piled else held
    if stopped:
        held = replace(held, item_class=ItemClass.LIVE, parts=tuple(p._replace(is_leak=False) for p in held.parts))
    if piled and stopped:
        kept = min(piled.kept_bytes, held.bytes)
        held, metered = _less(held, kept, piled.kept_objects)
        size = kept + piled.released_bytes
        yield replace(growth, bytes=size, metered=metered, count=piled.objects, rate=piled.rate)
    elif piled:
        released = piled.objects - piled.kept_objects
        if 2 * released >= piled.objects:
            size = piled.released_bytes
            yield replace(growth, bytes=size, metered=0, count=released, rate=piled.rate, released=True)
        held = replace(held, rate=piled.rate) if piled.kept_objects > 1 else held
    if held.count or held.bytes or held.metered:
        yield held


def _top(paths: Sequence[Path], weights: Mapping[Path, int]) -> Path:
    """A path through the line that asked for most, preferring those whose line is known."""
    by_site: Counter[str | None] = Counter()
    for path in paths:
        by_site[path.origin.site] += weights[path]
    return max(paths, key=lambda path: (bool(path.origin.path), by_site[path.origin.site], weights[path]))


def _cache_growth(paths: Sequence[Path], grown: Mapping[Path, Piled]) -> Piled:
    piles = [grown[path] for path in paths]
    pace = max(piles, key=lambda piled: piled.bytes).rate
    alike = (piled.rate for piled in piles if piled.rate.unit == pace.unit)
    rate = Rate(round(sum(each.bytes / each.steps for each in alike) * pace.steps), pace.steps, pace.unit)
    return Piled(rate, *(sum(column) for column in zip(*(piled[1:] for piled in piles), strict=True)))


class _Inside(NamedTuple):
    """What is known of a pool's contents."""

    lost: int = 0
    """Parts that the program never gave back."""
    piled: int = 0
    in_use: int | None = None


def _cache_lines(paths: Sequence[Path], grown: Mapping[Path, Piled], inside: _Inside, stopped: bool) -> Iterator[Line]:
    """One owner's blocks. They are held, not lost, apart from those that piled up."""
    weights = {path: sum(holding.total for holding in path.holdings) for path in paths}
    top, whole = _top(paths, weights), Path([member for path in paths for member in path.members])
    switch = library_named(top.origin.owner).cache_switch
    held = replace(
        _held(whole),
        item_class=ItemClass.RETAINED,
        cause=top.members[0].account.kind,
        origin=top.origin,
        cache_switch=switch,
        in_use=inside.in_use,
        parts=whole.parts(is_leak=inside.lost > 0 and not stopped),
    )
    held = replace(held, bytes=max(held.bytes - inside.lost - inside.piled, 0))
    if growing := [path for path in paths if path in grown]:
        piled = _cache_growth(growing, grown)
        culprit = _top(growing, {path: grown[path].bytes for path in growing})
        culprit = culprit if culprit.origin.path else top  # a framework's own thread has no line of the user's
        held, metered = _less(held, min(piled.kept_bytes, held.bytes), piled.kept_objects)
        yield Line(
            ItemClass.GROWTH,
            "cache",
            piled.bytes,
            metered,
            culprit.origin,
            count=piled.objects,
            space=held.space,
            rate=piled.rate,
            released=not piled.kept_bytes,
            cache_switch=switch,
        )
    if held.parts:
        yield held


def _inside(owner: str, members: Sequence[Member], pools: Pools, piles: Sequence[Line]) -> _Inside:
    """A pool's parts have lines of their own, so their bytes are taken from the pool's."""
    parts = (member for member in members if _POOL_OF_PARTS.get(member.account.kind) == owner)
    lost = sum(holding.total for member in parts for holding in member.holdings)
    piled = sum(line.bytes for line in piles if line.origin.pool == owner and not line.released)
    pool = pools.seen.get(owner)
    return _Inside(lost, piled, max(pool.record.held_bytes - lost - piled, 0) if pool else None)


def block_lines(
    members: Sequence[Member], run: Run, stopped: bool, pools: Pools, piles: Sequence[Line]
) -> Iterator[Line]:
    """`piles` are the lines of the tensors that grew."""
    paths = grouped((member for member in members if not pools.is_backing(member)), by_path)
    grown = find_growth(paths, run, LEAST_GROWTH_BYTES)
    caches: dict[tuple[str, bool], list[Path]] = defaultdict(list)
    for path in (*paths, *grouped(filter(pools.is_backing, members), by_path)):
        if path.origin.owner:
            caches[path.origin.owner, path.members[0].account.on_host].append(path)
        elif path in grown or path.holdings:
            yield from with_growth(_held(path), grown.get(path), stopped)
    for (owner, on_host), owned in caches.items():
        inside = _Inside() if on_host else _inside(owner, members, pools, piles)
        yield from _cache_lines(owned, grown, inside, stopped)
