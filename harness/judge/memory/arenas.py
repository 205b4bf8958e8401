"""Arenas that tell nobody of their parts. Kernels still name many places in their blocks, and ever further ones."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.analysis import Item, Share
from ...model.records import Capture
from ...model.results import ItemClass
from .libraries import Role, library_named
from .paths import ResolvedSite
from .pools import Pools
from .rises import LEAST_RISE_BYTES, STEADY_STEPS
from .trends import level_rise


def _arenas(sites: Sequence[ResolvedSite], pools: Pools) -> Iterator[ResolvedSite]:
    """What a library does inside its own workspace is its own affair."""
    for site in sites:
        facts, asker = site.facts, site.origin.asker
        is_the_programs = library_named(asker).role in (Role.THIN, Role.COMPILER_RUNTIME) and not site.origin.owner
        is_carved = facts.kind == "reach" and len(facts.highs) >= STEADY_STEPS
        if is_carved and is_the_programs and asker not in pools.seen:
            yield site


def carved_blocks(sites: Sequence[ResolvedSite], pools: Pools) -> tuple[Share, ...]:
    shares = (Share(site.facts.most_bytes, 1, site.origin) for site in _arenas(sites, pools))
    return tuple(sorted((share for share in shares if share.bytes >= LEAST_RISE_BYTES), key=lambda s: -s.bytes))


def arena_items(
    sites: Sequence[ResolvedSite], capture: Capture, pools: Pools, others: Sequence[Item]
) -> Iterator[Item]:
    """One pass through a large array looks the same, so this never fails a program by itself."""
    piled = {item.source for item in others if item.rate}
    for site in _arenas(sites, pools):
        if site.origin.source not in piled and (rise := level_rise(site.facts, capture, LEAST_RISE_BYTES)):
            yield replace(rise.item(ItemClass.ACCUMULATION, "reach", site.origin), trend="unknown")
