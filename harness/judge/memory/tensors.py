"""Lines for the tensors in a framework's pool. One that is merely still held is a working set; only a pile counts."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.records import Holder
from ...model.results import ItemClass
from ...model.statements import Line, PoolState
from ...model.units import MIB
from .blocks import LEAST_GROWTH_BYTES
from .growth import Run
from .libraries import library_named
from .models import without_models
from .paths import Member, Path, by_path, find_growth, grouped
from .pools import SeenPool

WORKSPACE = "workspace"
LEAST_FRAGMENTED_BYTES = 16 * MIB
FRAGMENTED_SHARE = 1 / 4
"""A reserve that passes the most that was ever in use by less than this share is only rounding."""


def is_programs_tensor(member: Member) -> bool:
    """A workspace is the framework's own."""
    return member.account.kind == "tensor" and member.account.api != WORKSPACE


def holder_of(path: Path) -> Holder | None:
    """The one that holds most of the path's tensors."""
    counts: Counter[Holder] = Counter()
    for member in path.members:
        if holder := member.account.holder:
            counts[replace(holder, objects=0)] += holder.objects
    return next((replace(holder, objects=count) for holder, count in counts.most_common(1)), None)


def tensor_lines(pool: SeenPool, run: Run) -> Iterator[Line]:
    tensors = list(filter(is_programs_tensor, pool.contents))
    paths = grouped(without_models(tensors, library_named(pool.record.name), run), by_path)
    for path, piled in find_growth(paths, run, LEAST_GROWTH_BYTES).items():
        yield Line(
            ItemClass.GROWTH,
            "tensor",
            piled.bytes,
            0,
            path.origin,
            count=piled.objects,
            rate=piled.rate,
            released=2 * piled.kept_objects < piled.objects,
            holder=holder_of(path),
        )


def _fragmented(pool: SeenPool, run: Run) -> int:
    """By how much the reserve rose as the work went on, if it ended well above all that was ever in use."""
    in_use = pool.record.peak_bytes
    if pool.reserved - in_use < max(LEAST_FRAGMENTED_BYTES, FRAGMENTED_SHARE * in_use):
        return 0
    grown = find_growth(grouped(pool.backing, by_path), run, LEAST_FRAGMENTED_BYTES)
    return sum(piled.bytes for piled in grown.values())


def state_of(pool: SeenPool, lines: Sequence[Line], run: Run) -> PoolState:
    record = pool.record
    has_grown = any(line.rate and line.origin.pool == record.name for line in lines)
    return PoolState(
        record.name,
        pool.reserved,
        used=record.held_bytes,
        most_used=record.peak_bytes,
        counter=record.counter,
        fragmented=0 if has_grown else _fragmented(pool, run),
        defragment=library_named(record.name).defragment,
    )
