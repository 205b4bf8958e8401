"""Sorts the sites of blocks and handles by what they are, and has each sort write its items."""

from collections.abc import Sequence

from ...model.analysis import Item
from ...model.records import LEVELS, Capture
from .blocks import BLOCK_KINDS, block_items
from .handles import Prices, handle_items
from .objects import is_object_part, object_items
from .paths import ResolvedSite
from .pools import Pools


def live_table_items(
    capture: Capture, sites: Sequence[ResolvedSite], prices: Prices, pools: Pools, tensors: Sequence[Item]
) -> list[Item]:
    """`tensors` are the items whose bytes are to be taken from their pools'."""
    objects, blocks, handles = [], [], []
    for site in sites:
        if site.facts.kind in ("tensor", *LEVELS) or site.facts.pool not in ("", *pools.seen):
            continue
        if is_object_part(site):
            objects.append(site)
        elif site.facts.kind in BLOCK_KINDS:
            blocks.append(site)
        elif site.facts.kind != "none":
            handles.append(site)
    return [
        *block_items(blocks, capture.stopped, pools, tensors),
        *object_items(objects, capture, prices),
        *handle_items(handles, capture, prices),
    ]
