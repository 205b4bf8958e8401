"""Items for the tensors in a framework's pool. One that is merely still held is a working set; only a pile counts."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.analysis import Item, PoolState
from ...model.records import Capture
from ...model.results import ItemClass
from ...model.units import KIB, MIB
from .blocks import pile_item, space_of
from .growth import GENERATIONS
from .paths import Path, ResolvedSite, by_path, grouped
from .pools import Pools, SeenPool
from .rises import rises
from .roles import role_of

LEAST_VIEWED_BYTES = 4 * KIB
"""A smaller block may be twice its tensor by rounding alone."""
LEAST_FRAGMENTED_BYTES = 16 * MIB
FRAGMENTED_SHARE = 1 / 4
"""A reserve that passes the most that was ever in use by less than this share is only rounding."""


def _with_looks(item: Item, path: Path) -> Item:
    """Those of its largest pile."""
    largest = max(path.piled, key=lambda site: site.pile.bytes if site.pile else 0)
    found, each = largest.facts.holder, largest.facts.smallest
    if found is None or not found.shape:
        return replace(item, role=role_of(largest))
    is_view = each >= LEAST_VIEWED_BYTES and 2 * found.nbytes <= each
    return replace(item, role=role_of(largest), shape=found.shape, view_bytes=found.nbytes if is_view else 0)


def tensor_items(sites: Sequence[ResolvedSite], pools: Pools) -> Iterator[Item]:
    tensors = (site for site in sites if site.pile and site.facts.kind == "tensor" and site.facts.pool in pools.seen)
    for path in grouped(tensors, by_path):
        if pile := path.pile:
            holder = path.holder
            holds_a_leftover = holder is not None and holder.objects == 1 and pile.objects >= GENERATIONS
            like = Item(ItemClass.GROWTH, "tensor", 0, 0, path.origin, space=space_of(path.sites[0].facts))
            yield _with_looks(pile_item(replace(like, holder=None if holds_a_leftover else holder), pile), path)


def _fragmented(pool: SeenPool, capture: Capture) -> int:
    """By how much the reserve passes all that was ever in use, if it rose as the work went on."""
    spare = pool.reserved - pool.record.peak_bytes
    if spare < max(LEAST_FRAGMENTED_BYTES, FRAGMENTED_SHARE * pool.record.peak_bytes):
        return 0
    blocks = [(point.at.launches, point.live_bytes) for point in capture.checkpoints]
    return spare if rises(blocks, LEAST_FRAGMENTED_BYTES, least_steps=3) else 0


def state_of(pool: SeenPool, items: Sequence[Item], capture: Capture) -> PoolState:
    record = pool.record
    has_grown = any(item.grows and record.name in (item.origin.pool, item.origin.owner) for item in items)
    fragmented = 0 if has_grown else _fragmented(pool, capture)
    return PoolState(
        record.name,
        pool.reserved,
        used=record.held_bytes,
        most_used=record.peak_bytes,
        counter=record.counter,
        fragmented=fragmented,
        defragment=pool.remedy(fragmented),
    )
