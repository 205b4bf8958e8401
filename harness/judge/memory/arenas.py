"""Arenas that tell nobody of their parts. Kernels still name many places in their blocks, and ever further ones."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.records import Book
from ...model.results import ItemClass
from ...model.statements import Line, Share
from .libraries import Role, library_named
from .paths import Member
from .pools import Pools
from .rises import LEAST_RISE_BYTES, STEADY_STEPS
from .trends import level_rise


def _arenas(members: Sequence[Member], pools: Pools) -> Iterator[Member]:
    """What a library does inside its own workspace is its own affair."""
    for member in members:
        account, asker = member.account, member.origin.asker
        is_the_programs = library_named(asker).role in (Role.THIN, Role.COMPILER_RUNTIME) and not member.origin.owner
        is_carved = account.kind == "reach" and len(account.highs) >= STEADY_STEPS
        if is_carved and is_the_programs and asker not in pools.seen:
            yield member


def carved_blocks(members: Sequence[Member], pools: Pools) -> tuple[Share, ...]:
    shares = (Share(member.account.most_bytes, 1, member.origin) for member in _arenas(members, pools))
    return tuple(sorted((share for share in shares if share.bytes >= LEAST_RISE_BYTES), key=lambda s: -s.bytes))


def arena_lines(members: Sequence[Member], book: Book, pools: Pools, others: Sequence[Line]) -> Iterator[Line]:
    """One pass through a large array looks the same, so this never fails a program by itself."""
    piled = {line.source for line in others if line.rate}
    for member in _arenas(members, pools):
        if member.origin.source not in piled and (rise := level_rise(member.account, book, LEAST_RISE_BYTES)):
            yield replace(rise.line(ItemClass.ACCUMULATION, "reach", member.origin), trend="unknown")
