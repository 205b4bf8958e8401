"""Whether a tool's own manual promises to catch something."""

from collections.abc import Sequence

from ...model.analysis import Item
from ...model.machine import MEMCHECK
from ...model.reasons import Reason, Why
from ...model.results import ItemClass

_INSIDE_POOLS = ("hidden", "region", "omp-mapping")


def promise(tool: str, items: Sequence[Item], torn_down: bool) -> tuple[bool | None, Reason | None]:
    """The manual's section "Leak Checking" covers device memory that the driver or runtime API
    allocated, and that is still there when its context ends."""
    leaks = [item for item in items if item.item_class is ItemClass.LEAK]
    if any(item.space != "host" and item.cause not in _INSIDE_POOLS for item in leaks):
        if tool == MEMCHECK and not torn_down:
            return False, Why.NEEDS_TEARDOWN()
        return True, Why.PROMISED()
    if any(item.item_class not in (ItemClass.OVERHEAD, ItemClass.LIVE) and item.bytes for item in items):
        return False, Why.NOT_PROMISED(scope=Why.PROMISED())
    return None, None
